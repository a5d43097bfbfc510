//! What the engine asks of the program that embeds it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::LocalKey;
use std::time::{Duration, Instant};

use hyperslab_format::message::{Datatype, Filter};
use hyperslab_memory as memory;

use crate::Result;

const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// A call of a filter that is not built in.
pub struct FilterCall<'a> {
    pub encode: bool,
    pub filter: &'a Filter,
    pub bytes: &'a [u8],
    /// The dataset's type and chunk shape, unless the bytes are metadata.
    pub dataset: Option<(&'a Datatype, &'a [u64])>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// Something works but is wasteful.
    Performance,
    /// A commit failed where no error can be raised.
    Loss,
}

pub trait Host: Send + Sync {
    /// Calls `work` once, while the host's other threads run.
    fn detach(&self, work: &mut (dyn FnMut() + Send));

    /// Fails if the user has asked to stop.
    fn check_interrupt(&self) -> Result<()>;

    /// The filter's output, or `None` if the host has no such filter.
    fn run_filter(&self, call: &FilterCall) -> Result<Option<Vec<u8>>>;

    /// Tells the user something without stopping, unless the user has asked for that.
    fn warn(&self, message: &str, kind: Warning) -> Result<()>;
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Attached,
    Detached,
    Worker,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Attached) };
    static INTERRUPTIBLE: Cell<bool> = const { Cell::new(true) };
    static LAST_CHECK: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Sets the host, once for the process.
pub fn install(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

pub(crate) fn become_worker() {
    ROLE.set(Role::Worker);
}

/// Runs `work` with one of this thread's settings changed.
pub(super) fn with<V: Copy, T>(setting: &'static LocalKey<Cell<V>>, value: V, work: impl FnOnce() -> T) -> T {
    let _restore = scopeguard::guard(setting.replace(value), |old| setting.set(old));
    work()
}

/// Runs work that must not stop halfway. An interrupt waits until it is done.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    with(&INTERRUPTIBLE, false, work)
}

/// Runs work that may take long or wait, without holding up the host's other threads.
pub fn detached<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(host) = HOST.get().filter(|_| ROLE.get() == Role::Attached) else { return work() };
    let (mut work, mut result) = (Some(work), None);
    host.detach(&mut || result = work.take().map(|work| with(&ROLE, Role::Detached, work)));
    result.unwrap_or_else(|| unreachable!("the host calls the work once"))
}

/// Runs the host's own code, which may call the engine again, from inside the engine.
pub fn reattached<T>(work: impl FnOnce() -> T) -> T {
    with(&ROLE, Role::Attached, work)
}

/// Fails if the user has asked to stop, or memory has run out. It is cheap enough to call for every chunk.
pub fn check_interrupt() -> Result<()> {
    let Some(host) = HOST.get().filter(|_| ROLE.get() != Role::Worker && INTERRUPTIBLE.get()) else {
        return Ok(());
    };
    memory::check()?;
    let now = Instant::now();
    if LAST_CHECK.get().is_some_and(|last| now - last < INTERRUPT_INTERVAL) {
        return Ok(());
    }
    LAST_CHECK.set(Some(now));
    reattached(|| host.check_interrupt())
}

pub(crate) fn run_filter(call: &FilterCall) -> Result<Option<Vec<u8>>> {
    HOST.get().map_or(Ok(None), |host| reattached(|| host.run_filter(call)))
}

pub fn warn(message: &str, kind: Warning) -> Result<()> {
    HOST.get().map_or(Ok(()), |host| reattached(|| host.warn(message, kind)))
}
