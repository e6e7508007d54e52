//! The blocks of a binary patch: deflated bytes in git's base 85.

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A line starts with a letter for its length: `A` is 1, and `z` is 52.
const FIRST_LENGTH: usize = 9;

/// Appends a binary patch that can be applied either way. `deflate` makes one zlib stream of what it is given.
pub fn write<E, D: std::ops::Deref<Target = [u8]>>(
    out: &mut Vec<u8>,
    [old, new]: [&[u8]; 2],
    deflate: impl Fn(&[u8]) -> Result<D, E>,
) -> Result<(), E> {
    out.extend_from_slice(b"GIT binary patch\n");
    for contents in [new, old] {
        write_literal(out, contents.len(), &deflate(contents)?);
    }
    Ok(())
}

fn write_literal(out: &mut Vec<u8>, size: usize, deflated: &[u8]) {
    out.extend(format!("literal {size}\n").bytes());
    for line in deflated.chunks(52) {
        out.push(DIGITS[FIRST_LENGTH + line.len()]);
        for group in line.chunks(4) {
            let value = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.extend([4, 3, 2, 1, 0].map(|place| DIGITS[(value / 85_u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

/// The deflated bytes in one line of a block, which is given without its newline.
pub fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let digit = |symbol: &u8| DIGITS.iter().position(|digit| digit == symbol);
    let len = digit(line.first()?)?.checked_sub(FIRST_LENGTH)?;
    let mut bytes = Vec::new();
    for group in line[1..].chunks(5) {
        let value = group
            .iter()
            .try_fold(0_u32, |value, symbol| value.checked_mul(85)?.checked_add(digit(symbol)? as u32))?;
        bytes.extend(value.to_be_bytes());
    }
    Some(bytes.get(..len)?.to_vec())
}
