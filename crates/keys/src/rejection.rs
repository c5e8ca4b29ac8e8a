//! Why a spelling has no key.

/// Why a rule refused a spelling. It displays as a reason fit to show whoever typed it, and never
/// holds more of the spelling than one character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// The bytes are not UTF-8.
    #[error("this is not UTF-8 text")]
    NotText,
    /// Nothing is left after trimming.
    #[error("it must not be empty")]
    Empty,
    /// The key would have more characters than this.
    #[error("it must be at most {0} characters long")]
    TooLong(u32),
    /// White space between other characters.
    #[error("it must not contain spaces (found U+{:04X})", u32::from(*.0))]
    Space(char),
    /// A control character, or one that is drawn as nothing.
    #[error("it must not contain control or invisible characters (found U+{:04X})", u32::from(*.0))]
    Invisible(char),
    /// An emoji.
    #[error("it must not contain emoji (found U+{:04X})", u32::from(*.0))]
    Emoji(char),
    /// Any other character that the rule does not allow.
    #[error("the character U+{:04X} is not allowed", u32::from(*.0))]
    Disallowed(char),
    /// A character that is allowed only beside certain others.
    #[error("the character U+{:04X} is not allowed in that position", u32::from(*.0))]
    Misplaced(char),
    /// A character of another script than those before it.
    #[error("it must not mix alphabets (U+{:04X} is from another than the letters before it)", u32::from(*.0))]
    MixedScripts(char),
    /// A right-to-left name that could be displayed in more than one order.
    #[error(
        "a right-to-left name must start with a letter, end with a letter or digit, \
         and have no left-to-right letters and only one kind of digits"
    )]
    MixedDirections,
    /// What is wrong with the shape of an e-mail address.
    #[error("this is not an e-mail address: {0}")]
    NotAnAddress(&'static str),
    /// A character that is no digit, space or dash.
    #[error("only digits, spaces and dashes are allowed (found U+{:04X})", u32::from(*.0))]
    NotADigit(char),
    /// Nothing but spaces and dashes.
    #[error("it must contain a digit")]
    NoDigits,
    /// A business registration number with this many digits.
    #[error("a business registration number has 10 digits, not {0}")]
    NotTenDigits(usize),
    /// A business registration number whose last digit does not follow from the others.
    #[error(
        "the check digit of this business registration number is wrong; look for a typing error"
    )]
    WrongCheckDigit,
    /// What is wrong with a URL.
    #[error("this is not a URL: {0}")]
    NotAUrl(&'static str),
}
