//! One look at a pane.

/// What a pane showed at one instant.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Screen {
    /// The visible rows from the top, without styles or trailing spaces.
    pub(crate) rows: Vec<String>,
    /// The cursor's column, from 0.
    pub(crate) cursor_x: usize,
    /// The cursor's index in `rows`.
    pub(crate) cursor_y: usize,
    /// Whether the cursor's row has dim text, as a placeholder is and a draft is not.
    pub(crate) is_dim_at_cursor: bool,
    /// How many rows the scrollback holds.
    pub(crate) scrolled: usize,
    /// The title that the program has set.
    pub(crate) title: String,
    /// The pane's first process, of which the program is a descendant, or which it is.
    pub(crate) pid: u32,
}

impl Screen {
    /// Whether some row holds this text.
    pub(crate) fn contains(&self, text: &str) -> bool {
        self.rows.iter().any(|row| row.contains(text))
    }

    /// The rows that are not blank.
    pub(crate) fn text(&self) -> String {
        let rows: Vec<_> =
            self.rows.iter().map(|row| row.trim()).filter(|row| !row.is_empty()).collect();
        rows.join("\n")
    }
}
