//! A fixed-capacity string, which needs no allocator.

use core::fmt;

/// A string of at most `N` bytes. Longer input is truncated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Text<const N: usize> {
    bytes: [u8; N],
    len: u8,
}

impl<const N: usize> Text<N> {
    pub(crate) fn new(content: fmt::Arguments) -> Self {
        const { assert!(N <= u8::MAX as usize) }
        let mut text = Self {
            bytes: [0; N],
            len: 0,
        };
        // The only error is exceeding the capacity, which truncates the text.
        let _ = fmt::write(&mut text, content);
        text
    }
}

impl<const N: usize> fmt::Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let spare_capacity = &mut self.bytes[usize::from(self.len)..];
        let copy_len = text.floor_char_boundary(spare_capacity.len());
        spare_capacity[..copy_len].copy_from_slice(&text.as_bytes()[..copy_len]);
        self.len += copy_len as u8;
        if copy_len == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

impl<const N: usize> core::ops::Deref for Text<N> {
    type Target = str;

    fn deref(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len.into()])
            .expect("`write_str` truncates at a character boundary")
    }
}
