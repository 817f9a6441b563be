//! Bitcode compiles to what its text does, and damaged bitcode is refused with the offset of the damage.

use girih::Options;

use crate::listing::list;

const TEXT: &str = include_str!("annotated.ll");
const PLAIN: &[u8] = include_bytes!("annotated.bc");
/// The same module, with an index that lets a reader jump over its metadata.
const INDEXED: &[u8] = include_bytes!("indexed.bc");
const SAMPLE: &[u8] = include_bytes!("sample.bc");

fn compile(input: &[u8]) -> Result<String, String> {
    let output = girih::compile(input, &Options::default()).map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

/// The offset that a message names.
fn offset(message: &str) -> Option<usize> {
    message.split_once("byte ")?.1.split(':').next()?.parse().ok()
}

/// Bitcode in the wrapper of Apple's toolchains, whose header says that it has this size.
fn wrapped(bitcode: &[u8], size: usize) -> Vec<u8> {
    let header = [0x0b17_c0de, 0, 20, size as u32, 0].map(u32::to_le_bytes);
    [header.as_flattened(), bitcode, &[0xff; 24]].concat()
}

#[test]
fn bitcode_compiles_to_what_its_text_does() {
    let expected = compile(TEXT.as_bytes()).unwrap();
    for bitcode in [PLAIN, INDEXED, &wrapped(PLAIN, PLAIN.len()), &[PLAIN, b"\n\n\n\n"].concat()] {
        assert_eq!(list(bitcode, 64), list(TEXT.as_bytes(), 64));
        assert_eq!(compile(bitcode).unwrap(), expected);
    }
}

/// Without this, the test above would pass if both readers lost the same metadata.
#[test]
fn the_fixture_depends_on_its_metadata() {
    let expected = list(INDEXED, 64).unwrap();
    for (written, replacement) in
        [(", !prof !4", ""), (", !prof !5", ""), ("!\"ole\"", "!\"olt\""), ("Level\", i32 2", "Level\", i32 0")]
    {
        assert_ne!(list(TEXT.replace(written, replacement).as_bytes(), 64).unwrap(), expected, "{written}");
    }
}

#[test]
fn a_wrapper_has_to_hold_what_it_says() {
    assert_eq!(offset(&compile(&wrapped(PLAIN, PLAIN.len() + 100)).unwrap_err()), Some(0));
}

#[test]
fn two_modules_are_refused() {
    let message = compile(&[PLAIN, &PLAIN[4..]].concat()).unwrap_err();
    assert!(message.contains("more than one module"), "{message}");
}

#[test]
fn every_truncation_is_refused_with_an_offset() {
    for length in 4..INDEXED.len() {
        let message = compile(&INDEXED[..length]).unwrap_err();
        assert!(offset(&message).is_some_and(|offset| offset <= length), "{length} bytes: {message}");
    }
}

#[test]
fn mutations_compile_or_are_refused() {
    const ROUNDS: u64 = 3000;
    let mut refused = 0;
    for seed in 0..ROUNDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = [PLAIN, INDEXED, SAMPLE][random.usize(..3)].to_vec();
        for _ in 0..random.u32(1..3) {
            let index = random.usize(4..bytes.len());
            bytes[index] ^= if random.bool() { 1 << random.u32(..8) } else { random.u8(1..) };
        }
        let outcome = std::panic::catch_unwind(|| compile(&bytes)).unwrap_or_else(|_| panic!("seed {seed}"));
        if let Some(offset) = outcome.as_ref().err().and_then(|message| offset(message)) {
            assert!(offset <= bytes.len(), "seed {seed}: {outcome:?}");
            refused += 1;
        }
    }
    assert!(refused > ROUNDS / 4, "only {refused} mutations were refused");
}
