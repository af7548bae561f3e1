//! Numbers as people write them.

/// A finite number with a decimal point or comma, or NaN for a gap. `None` for anything else.
pub(crate) fn parse_value(text: &str) -> Option<f32> {
    let value = match text.parse::<f32>() {
        Ok(value) => value,
        Err(_) if is_gap(text) => f32::NAN,
        Err(_) => with_plain_marks(text).parse().ok()?,
    };
    (!value.is_infinite()).then_some(value)
}

/// A finite number, at the precision that labels and ids need.
pub fn parse_number(text: &str) -> Option<f64> {
    text.parse().or_else(|_| with_plain_marks(text).parse()).ok().filter(|number: &f64| number.is_finite())
}

pub(crate) fn parse_whole(text: &str) -> Option<i64> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    parse_number(text)
        .filter(|number| number.fract() == 0.0 && number.abs() < EXACT)
        .map(|whole| whole as i64)
}

pub(crate) fn is_gap(text: &str) -> bool {
    ["", "?", "nan", "na", "n/a", "#n/a", "null"].iter().any(|gap| text.eq_ignore_ascii_case(gap))
}

fn with_plain_marks(text: &str) -> String {
    text.replace(',', ".").replace('\u{2212}', "-")
}

/// Watches a table's numbers for a comma that may separate thousands instead of decimals.
#[derive(Default)]
pub(crate) struct DecimalMarks<'a> {
    first_comma: Option<(usize, &'a str)>,
    saw_point: bool,
    saw_sure_comma: bool,
}

impl<'a> DecimalMarks<'a> {
    pub(crate) fn watch(&mut self, line: usize, number: &'a str) {
        match number.bytes().find(|byte| matches!(byte, b'.' | b',')) {
            Some(b'.') => self.saw_point = true,
            Some(_) => {
                self.first_comma.get_or_insert((line, number));
                self.saw_sure_comma |= !could_be_thousands(number);
            }
            None => {}
        }
    }

    /// The line and text of a number whose comma is in doubt. Spreadsheets put semicolons between
    /// cells exactly where the comma is the decimal mark.
    pub(crate) fn doubt(&self, delimiter: u8) -> Option<(usize, &'a str)> {
        self.first_comma.filter(|_| self.saw_point || !(self.saw_sure_comma || delimiter == b';'))
    }
}

fn could_be_thousands(number: &str) -> bool {
    let groups = number.trim_start_matches(['-', '+']).split_once(',');
    groups
        .is_some_and(|(high, low)| (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3)
}
