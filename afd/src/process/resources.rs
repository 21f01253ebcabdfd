//! What runs share on the machine: disk space and ports.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::Path,
};

use nix::sys::statvfs::statvfs;
use parking_lot::Mutex;

use crate::config::{Context, Error, Result};

/// Below the ports that the system gives to outgoing connections, one of which could take ours before it is used.
const PORTS: Range<u16> = 20_000..30_000;

static RESERVED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// The space that an ordinary user may still fill on the file system of `path`.
pub fn free_bytes(path: &Path) -> Result<u64> {
    let disk = statvfs(path).cannot_at("measure the free space at", path)?;
    let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    Ok(bytes.try_into().unwrap_or(u64::MAX))
}

/// A port that [`free_port`] will not give again until this is dropped.
#[derive(Debug)]
pub struct Port(u16);

impl Port {
    pub fn number(&self) -> u16 {
        self.0
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        RESERVED.lock().remove(&self.0);
    }
}

/// A TCP port on loopback that nothing listens on and no other live run holds.
pub fn free_port() -> Result<Port> {
    // A random start keeps two daemons apart.
    let start = fastrand::u16(PORTS);
    reserve((start..PORTS.end).chain(PORTS.start..start))
        .ok_or_else(|| Error::system(format!("no port from {} to {} is free on loopback", PORTS.start, PORTS.end - 1)))
}

fn reserve(mut candidates: impl Iterator<Item = u16>) -> Option<Port> {
    let mut reserved = RESERVED.lock();
    candidates.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() && reserved.insert(port)).map(Port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_is_held_or_in_use_is_not_given() {
        let held = free_port().unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert!(reserve([held.number(), listener.local_addr().unwrap().port()].into_iter()).is_none());
        let number = held.number();
        drop(held);
        assert!(!RESERVED.lock().contains(&number));
    }

    #[test]
    fn free_space_is_measured_or_the_path_is_named() {
        let dir = tempfile::tempdir().unwrap();
        assert!(free_bytes(dir.path()).unwrap() > 0);
        assert!(free_bytes(&dir.path().join("gone")).unwrap_err().message.contains("gone"));
    }
}
