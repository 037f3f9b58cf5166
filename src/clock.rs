//! The one place that reads the wall clock.

use crate::model::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
