//! Receipts and sentinels, as a careless or dishonest worker might write them.

use seats_fuzz::{Fuzzer, assert_short_line};
use serde_json::Value;

use super::*;

const KEYS: [&str; 4] = ["packet", "phase", "attempt", "head"];
const VALUES: [&str; 4] = ["retries", "impl", "0193", "c0ffee"];

fn claim([packet, phase, attempt, head]: [&str; 4]) -> Claim {
    Claim { packet: packet.into(), phase: phase.into(), attempt: attempt.into(), head: head.into() }
}

#[test]
fn a_receipt_is_valid_only_if_all_four_values_match() {
    let receipts = [
        r#"{"packet":"retries","phase":"impl","attempt":"0193","head":"c0ffee"}"#,
        "\u{feff}{\n\"head\": \"c0ffee\",\n\"summary\": \"Added\\nretries\",\n\"attempt\": \"0193\",\n\
         \"more\": {\"phase\": \"review\"},\n\"phase\": \"impl\",\n\"packet\": \"retries\"\n}\n",
        r#"["retries","impl","0193","c0ffee"]"#,
        r#""I have finished the phase""#,
    ];
    Fuzzer::new("receipts", receipts).words(KEYS).words(VALUES).run(2000, |bytes, _| {
        let receipt = match check(bytes, &claim(VALUES)) {
            Ok(receipt) => receipt,
            Err(problem) => {
                assert_short_line(&problem);
                return false;
            }
        };
        let text = str::from_utf8(bytes).unwrap().trim_start_matches('\u{feff}');
        let written: Value = serde_json::from_str(text).unwrap();
        assert_eq!(KEYS.map(|key| written[key].as_str()), VALUES.map(Some));
        for index in 0..VALUES.len() {
            let mut others = VALUES;
            others[index] = "other";
            assert!(check(bytes, &claim(others)).is_err());
        }
        let summary = receipt.summary.unwrap_or_default();
        assert!(
            summary.chars().count() <= SUMMARY_CHARS + 1 && !summary.contains(char::is_control)
        );
        assert_eq!(receipt.digest, sha256(bytes));
        true
    });
}

#[test]
fn the_last_sentinel_gives_its_digest_whatever_came_before() {
    let (old, new) = (sha256("old"), sha256("new"));
    let outputs = [
        format!("Done.\n{SENTINEL} /srv/repo/.seats/receipt-0193.json {old}\n"),
        format!("`{SENTINEL} .seats/receipt-0193.json sha256:{old}`\r\n$ "),
        format!("/srv/builds/{old}/repo"),
    ];
    let fuzzer = Fuzzer::new("sentinels", outputs).words([SENTINEL, &old, "/", "f"]);
    fuzzer.run_text(1000, |output, _| {
        let folder = output.replace(['\n', '.', '_'], "");
        let sentinel = format!("{SENTINEL} {} {new}\n", path(folder.as_ref(), "0193").display());
        assert_eq!(announced_digest(&format!("{output}\n{sentinel}")), Some(&*new));

        let Some(digest) = announced_digest(output) else { return false };
        assert!(digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()));
        assert!(output[output.rfind(SENTINEL).unwrap()..].contains(digest));
        true
    });
}
