//! Who may use a file while its commit waits for the disk.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use hyperslab_storage::{MemoryStorage, Storage};

use super::File;
use super::open::Opening;
use crate::{Mode, Options};

/// Turns a deadlock into a failure.
const GIVE_UP: Duration = Duration::from_secs(120);

/// Reports its next sync, and finishes that only when it is told to.
#[derive(Default)]
struct SlowDisk {
    bytes: MemoryStorage,
    stop: Mutex<Option<(Sender<()>, Receiver<()>)>>,
}

impl Storage for SlowDisk {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.bytes.write_at(offset, bytes)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.bytes.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        if let Some((stopped, resume)) = self.stop.lock().unwrap().take() {
            stopped.send(()).unwrap();
            resume.recv_timeout(GIVE_UP).unwrap();
        }
        Ok(())
    }
}

fn add_group(file: &Arc<File>, name: &[u8]) {
    file.root().unwrap().place(Some(name), |editor| editor.new_group(false)).unwrap();
}

fn has(file: &Arc<File>, name: &[u8]) -> bool {
    file.root().unwrap().read(|root| root.get(name)).is_ok()
}

/// Runs `check` while the commit of a group "first" is in its sync, and a second writer is waiting.
fn during_commit(hosted: bool, check: impl FnOnce(&Arc<File>)) {
    let (disk, options) = (Arc::new(SlowDisk::default()), Options { sync: true, ..Options::default() });
    let opening = Opening { options: &options, hosted, stats: Arc::default() };
    let file = &Arc::new(File {
        shared: opening.open_hosted(disk.clone(), Mode::CreateNew).unwrap(),
        name: "slow".into(),
        options,
        writable: true,
        open: true.into(),
        referrers: Default::default(),
        pins: Default::default(),
    });
    add_group(file, b"first");
    let root = file.root().unwrap();
    let ((stopped, stop), (resume, resumed)) = (channel(), channel());
    *disk.stop.lock().unwrap() = Some((stopped, resumed));
    thread::scope(|scope| {
        scope.spawn(|| file.commit().unwrap());
        stop.recv_timeout(GIVE_UP).unwrap();
        let writer = scope.spawn(|| root.place(Some(b"second"), |editor| editor.new_group(false)).unwrap());
        while !file.shared.lock.get().has_waiting_writer() {
            assert!(!writer.is_finished());
            thread::yield_now();
        }
        check(file);
        resume.send(()).unwrap();
    });
    assert!(has(file, b"first") && has(file, b"second"));
}

#[test]
fn readers_pass_a_waiting_writer_while_a_commit_waits_for_the_disk() {
    during_commit(false, |file| assert!(has(file, b"first") && !has(file, b"second")));
}

#[test]
fn readers_of_a_file_object_wait_for_its_commit() {
    during_commit(true, |file| assert!(file.shared.lock.get().try_read().is_none()));
}
