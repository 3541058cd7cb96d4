//! `--ask`: puts a run's requests to the person at the terminal.

mod form;
mod terminal;

use seats_core::{Answer, Approval, Decision, Inquiry, PendingApproval, Question, Request};

pub(super) use self::terminal::Terminal;
use self::terminal::{Dialog, NoAnswer};

impl Terminal {
    /// Blocks until the request is answered or withdrawn. The end of input denies it.
    pub(super) fn put(&self, request: PendingApproval) {
        if request.is_withdrawn() {
            return;
        }
        let (dialog, approval) = (Dialog { terminal: self, request: &request }, request.approval());
        let answer = match &approval.inquiry {
            Some(Inquiry::Questions { questions }) => replies(&dialog, questions),
            Some(Inquiry::Form(form)) => form::fill_in(&dialog, form),
            Some(Inquiry::Plan { text }) => verdict_on_plan(&dialog, text),
            _ => permission(&dialog, approval),
        };
        if request.is_withdrawn() {
            dialog.say("seats: the request was withdrawn");
        } else if answer.is_err() {
            dialog.say("seats: the input ended, so the request is denied");
        }
        request.respond(answer.unwrap_or(Decision::Deny.into()));
    }
}

fn permission(dialog: &Dialog<'_>, approval: &Approval) -> Result<Answer, NoAnswer> {
    show(dialog, approval);
    let choices = [
        Some(("y", "allow once")),
        (!approval.needs_a_person).then_some(("a", "allow for the conversation")),
        matches!(approval.request, Request::Command { .. }).then_some(("e", "edit the command")),
        Some(("n", "deny")),
    ];
    loop {
        match choose(dialog, &choices.into_iter().flatten().collect::<Vec<_>>())? {
            "y" => return Ok(Answer::Allow),
            "a" => return Ok(Answer::AllowForConversation),
            "e" => {
                if let Some(line) = optional(dialog, "Run this instead (Enter goes back):")? {
                    return Ok(Answer::allow_command(line));
                }
            }
            _ => return Ok(Answer::Deny { reason: optional(dialog, "Why (Enter skips):")? }),
        }
    }
}

/// The request itself comes last, so that no long reason or diff can push it off the screen.
fn show(dialog: &Dialog<'_>, approval: &Approval) {
    if let Some(reason) = &approval.reason {
        dialog.say("seats: the agent's reason:");
        dialog.quote(reason);
    }
    for change in approval.changes.iter().filter(|change| !change.diff.is_empty()) {
        dialog.say("seats: the change:");
        dialog.quote(&change.diff);
    }
    let (action, details) = match &approval.request {
        Request::Command { line, cwd: None } => ("to run".to_owned(), line.clone()),
        Request::Command { line, cwd: Some(cwd) } => {
            (format!("to run, in {}", cwd.display()), line.clone())
        }
        Request::Write { paths } => {
            ("to write".to_owned(), paths.iter().map(|it| format!("{}\n", it.display())).collect())
        }
        Request::Tool { name, input } => (format!("to call {name}"), input.clone()),
        other => ("for".to_owned(), other.to_string()),
    };
    dialog.say(&format!("seats: the agent asks {action}:"));
    dialog.quote(&details);
}

fn verdict_on_plan(dialog: &Dialog<'_>, plan: &str) -> Result<Answer, NoAnswer> {
    dialog.say("seats: the agent proposes a plan:");
    dialog.quote(plan);
    Ok(match choose(dialog, &[("y", "accept"), ("n", "send it back")])? {
        "y" => Answer::Allow,
        _ => Answer::Deny { reason: optional(dialog, "What should change (Enter skips):")? },
    })
}

fn replies(dialog: &Dialog<'_>, questions: &[Question]) -> Result<Answer, NoAnswer> {
    let mut pairs = Vec::new();
    for question in questions {
        let topic = question.header.as_ref().map(|header| format!(" ({header})"));
        dialog.say(&format!("seats: the agent asks{}:", topic.unwrap_or_default()));
        dialog.quote(&question.text);
        for (choice, number) in question.choices.iter().zip(1..) {
            let meaning = choice.description.as_ref().map(|meaning| format!(": {meaning}"));
            dialog.say(&format!("  {number}. {}{}", choice.label, meaning.unwrap_or_default()));
        }
        let labels: Vec<_> = question.choices.iter().map(|choice| choice.label.clone()).collect();
        let prompt = match question.allows_several {
            _ if labels.is_empty() => "Your answer:",
            true => "Numbers, or your own answer:",
            false => "A number, or your own answer:",
        };
        let chosen = dialog.ask(prompt, |line| match numbered(line, &labels) {
            _ if line.is_empty() => Err("Type an answer, or Ctrl-D to give none.".to_owned()),
            Some(chosen) if chosen.len() > 1 && !question.allows_several => {
                Err("Choose only one.".to_owned())
            }
            Some(chosen) => Ok(chosen),
            None => Ok(vec![line.to_owned()]),
        })?;
        pairs.extend(chosen.into_iter().map(|reply| (&question.id, reply)));
    }
    Ok(Answer::replies(pairs))
}

/// The choices that a line such as `1, 3` picks, unless it holds anything else.
fn numbered<T: Clone>(line: &str, choices: &[T]) -> Option<Vec<T>> {
    let words = line.split([',', ' ']).filter(|word| !word.is_empty());
    let choice = |word: &str| choices.get(word.parse::<usize>().ok()?.checked_sub(1)?).cloned();
    words.map(choice).collect::<Option<Vec<_>>>().filter(|chosen| !chosen.is_empty())
}

/// The key of one of these choices. There is no default, so a stray Enter allows nothing.
fn choose<'a>(dialog: &Dialog<'_>, choices: &[(&'a str, &str)]) -> Result<&'a str, NoAnswer> {
    let menu: Vec<_> = choices.iter().map(|(key, meaning)| format!("[{key}] {meaning}")).collect();
    dialog.ask(&format!("{}?", menu.join(", ")), |line| {
        let key = match line.to_lowercase().as_str() {
            "yes" => "y".to_owned(),
            "no" => "n".to_owned(),
            key => key.to_owned(),
        };
        let chosen = choices.iter().find(|(known, _)| *known == key);
        chosen.map(|(key, _)| *key).ok_or("Type one of the letters.".to_owned())
    })
}

fn optional(dialog: &Dialog<'_>, prompt: &str) -> Result<Option<String>, NoAnswer> {
    dialog.ask(prompt, |line| Ok((!line.is_empty()).then(|| line.to_owned())))
}
