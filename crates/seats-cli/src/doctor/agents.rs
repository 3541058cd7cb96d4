//! Each agent's presence, version and sign-in.

use std::error::Error;
use std::io;

use futures::future::join_all;
use seats_adapters::{AgentKind, CliInfo, Installation, SignIn, Version};
use seats_core::Failure;

use super::finding::{Finding, Status};

struct Agent {
    name: &'static str,
    cli: &'static CliInfo,
}

pub(super) async fn findings() -> Vec<Finding> {
    let known =
        AgentKind::all().filter_map(|kind| Some(Agent { name: kind.name(), cli: kind.cli()? }));
    let agents = join_all(known.map(async |agent| (agent.cli.inspect().await, agent))).await;
    let mut installed = agents.iter().flat_map(|(inspected, _)| inspected);
    let is_any_usable = installed.any(|found| found.sign_in != SignIn::SignedOut);
    let mut findings = Vec::new();
    for (inspected, agent) in agents {
        let finding = match inspected {
            Ok(found) => agent.installed(&found),
            Err(failure) => agent.unusable(&failure),
        };
        findings.push(
            finding
                .fact("tested", agent.cli.tested.to_string())
                .fact("floor", agent.cli.floor.to_string()),
        );
    }
    if !is_any_usable {
        let none = Finding::new("agents", "none is usable");
        findings.push(none.problem(Status::Broken, "install one of them, and sign in"));
    }
    findings
}

impl Agent {
    fn installed(&self, found: &Installation) -> Finding {
        let (Installation { path, version, .. }, tested) = (found, &self.cli.tested);
        let (sign_in, in_words) = match found.sign_in {
            SignIn::SignedIn => ("signed_in", "signed in".to_owned()),
            SignIn::Variable(name) => ("variable", format!("{name} is set")),
            SignIn::SignedOut => ("signed_out", "not signed in".to_owned()),
            _ => ("unknown", "sign-in unknown".to_owned()),
        };
        let detail = format!("{version} (tested: {tested}) at {}, {in_words}", path.display());
        let mut finding = Finding::new(self.name, detail)
            .fact("path", path.to_string_lossy())
            .fact("version", version.to_string())
            .fact("sign_in", sign_in);
        // A build from source reports 0.0.0, however new it is.
        if *version < self.cli.floor && *version != Version::new(0, 0, 0) {
            let (floor, remedy) = (self.cli.floor, self.how_to_install());
            let advice =
                format!("it is older than {floor}, so runs warn `untested_version`; {remedy}");
            finding = finding.problem(Status::Warning, advice);
        } else if version != tested {
            let advice = format!("if it misbehaves, {}", self.how_to_install());
            finding = finding.problem(Status::Warning, advice);
        }
        if found.sign_in == SignIn::SignedOut {
            finding = finding.problem(Status::Warning, self.cli.how_to_sign_in);
        }
        finding
    }

    fn unusable(&self, failure: &Failure) -> Finding {
        let (status, detail) = absent_or_broken(failure);
        Finding::new(self.name, detail).problem(status, self.how_to_install())
    }

    fn how_to_install(&self) -> String {
        format!("run `npm install --global {}@{}`", self.cli.package, self.cli.tested)
    }
}

/// Tells a program that is not there from one that is there and does not work.
pub(super) fn absent_or_broken(failure: &Failure) -> (Status, &str) {
    match failure.source().and_then(|source| source.downcast_ref().map(io::Error::kind)) {
        Some(io::ErrorKind::NotFound) => (Status::Missing, "not on PATH"),
        _ => (Status::Broken, failure.detail()),
    }
}
