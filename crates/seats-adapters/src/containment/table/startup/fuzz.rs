//! The bytes come from another process's memory, which it may have overwritten.

use seats_fuzz::Fuzzer;

use super::*;

fn sample() -> Vec<u8> {
    [&3i32.to_ne_bytes()[..], b"/bin/sh\0\0\0sh\0\0B=2\0A=1\0"].concat()
}

#[test]
fn an_argument_is_not_taken_for_a_variable() {
    let expected = Startup { arguments: b"sh\0\0B=2\0", environment: b"A=1\0" };
    assert_eq!(Startup::parse(&sample()), Some(expected));
}

#[test]
fn there_are_as_many_arguments_as_stated() {
    Fuzzer::new("macOS arguments", [sample()]).run(2000, |bytes, _| {
        let Some(Startup { arguments, environment }) = Startup::parse(bytes) else { return false };
        let count = arguments.iter().filter(|byte| **byte == 0).count();
        assert_eq!(bytes[..4], i32::try_from(count).unwrap().to_ne_bytes());
        assert!(bytes.ends_with(&[arguments, environment].concat()));
        true
    });
}
