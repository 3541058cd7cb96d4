//! Takes out of text what differs from one run or machine to the next.

const LOOPBACK: &str = "127.0.0.1:";

/// Shapes, in which `x` is a hexadecimal digit, and their stand-ins. The longer come first.
const MASKS: [(&str, &str); 4] = [
    ("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "<id>"),
    ("xxxx-xx-xxTxx:xx:xx.xxxxxxZ", "<time>"),
    ("xxxx-xx-xxTxx:xx:xx.xxxZ", "<time>"),
    ("xxxx-xx-xxTxx:xx:xx", "<time>"),
];

pub(super) fn without_ids_or_times(text: &str) -> String {
    MASKS.into_iter().fold(text.to_owned(), |text, (shape, stand_in)| mask(&text, shape, stand_in))
}

fn mask(text: &str, shape: &str, stand_in: &str) -> String {
    let fits = |(wanted, byte): (u8, &u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        _ => *byte == wanted,
    };
    let has_shape = |bytes: &[u8]| shape.bytes().zip(bytes).all(fits);
    let (mut clean, mut rest) = (String::new(), text);
    while let Some(start) = rest.as_bytes().windows(shape.len()).position(has_shape) {
        clean.extend([&rest[..start], stand_in]);
        rest = &rest[start + shape.len()..];
    }
    clean + rest
}

pub(super) fn without_ports(text: &str) -> String {
    let (mut clean, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(LOOPBACK) {
        rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
        clean.extend([before, LOOPBACK, if rest == after { "" } else { "0" }]);
    }
    clean + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_times_and_ports_go_and_the_rest_stays() {
        assert_eq!(without_ids_or_times("2026-12-25T04:26:12.848613Z ERROR"), "<time> ERROR");
        let id = "01a2ab11-4f80-7cc1-8560-ddc626cead0b";
        assert_eq!(
            without_ids_or_times(&format!("é{id}é {id} 01a2ab11-")),
            "é<id>é <id> 01a2ab11-"
        );
        assert_eq!(
            without_ports("127.0.0.1:8080/v1 127.0.0.1: no"),
            "127.0.0.1:0/v1 127.0.0.1: no"
        );
    }
}
