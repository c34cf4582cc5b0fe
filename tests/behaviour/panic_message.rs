//! The message and the location of an expected panic.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

thread_local! {
    static PANIC_LOCATION: Cell<(bool, u32)> = const { Cell::new((false, 0)) };
}

/// Returns the message of the panic in `op`, whose location must be in the calling statement.
#[track_caller]
pub fn catch_panic<R>(op: impl FnOnce() -> R) -> String {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let default_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let location = info.location().unwrap();
            PANIC_LOCATION.set((location.file().starts_with("tests"), location.line()));
            default_hook(info);
        }));
    });
    let payload = panic::catch_unwind(AssertUnwindSafe(op))
        .err()
        .expect("the op must panic");
    let (in_tests, line) = PANIC_LOCATION.get();
    assert!(
        in_tests && line.abs_diff(Location::caller().line()) < 3,
        "the panic location (line {line}) is not in the calling statement"
    );
    *payload.downcast().unwrap()
}
