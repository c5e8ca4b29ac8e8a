//! The `digits` and `kr-business-number` rules.

use crate::{Rejection, unicode};

pub(crate) fn key(spelling: &str) -> Result<String, Rejection> {
    let mut key = String::new();
    for character in spelling.chars() {
        match unicode::ordinary_width(character) {
            digit @ '0'..='9' => key.push(digit),
            '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{FE58}' | '\u{FE63}' => {}
            space if space.is_whitespace() => {}
            _ => return Err(Rejection::NotADigit(character)),
        }
    }
    if key.is_empty() { Err(Rejection::NoDigits) } else { Ok(key) }
}

pub(crate) fn business_number_key(spelling: &str) -> Result<String, Rejection> {
    let key = key(spelling)?;
    match key.as_bytes().try_into() {
        Ok(digits) if has_right_check_digit(digits) => Ok(key),
        Ok(_) => Err(Rejection::WrongCheckDigit),
        Err(_) => Err(Rejection::NotTenDigits(key.len())),
    }
}

/// Takes ASCII digits.
#[inline]
pub(crate) fn has_right_check_digit(digits: &[u8; 10]) -> bool {
    const WEIGHTS: [u32; 10] = [1, 3, 7, 1, 3, 7, 1, 3, 5, 1];
    let value = |place: usize| u32::from(digits[place] & 0x0F);
    let sum: u32 = (0..10).map(|place| value(place) * WEIGHTS[place]).sum();
    // The tens of the ninth product count too.
    (sum + value(8) * WEIGHTS[8] / 10).is_multiple_of(10)
}
