//! The checksum in the optional header.

/// The offset of the field in the optional header, in PE32 and PE32+ alike.
pub(super) const OFFSET: usize = 64;

/// The checksum of a file whose checksum field is zero and whose length is a multiple of four.
pub(super) fn of(file: &[u8]) -> u32 {
    let mut sum: u64 = file.as_chunks().0.iter().map(|word| u64::from(u32::from_le_bytes(*word))).sum();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    sum as u32 + file.len() as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn carries_wrap_around_and_the_length_is_added() {
        assert_eq!(super::of(&[0xff, 0xff, 0x02, 0x00, 0x00, 0x80, 0x00, 0x80]), 3 + 8);
    }
}
