//! Lists that an agent cannot make grow without end.

/// Adds an entry. A list that has `most` already forgets its oldest.
pub(crate) fn push_bounded<T>(list: &mut Vec<T>, most: usize, entry: T) {
    if list.len() >= most {
        list.remove(0);
    }
    list.push(entry);
}
