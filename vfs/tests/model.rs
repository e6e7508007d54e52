//! Seeded runs of random operations, each made on a real temporary directory and on ours, which must answer
//! alike: in memory, through a copy-on-write mount, and through a read-write one.
#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use fastrand::Rng;
use hermitsh_vfs::{
    Access, Budget, Caller, Entry, Errno, File, Fs, Guards, HostDir, Journal, OpenOptions, Opened, Reach,
    Snapshot, Suspicion, Timestamp, View,
};
use tempfile::TempDir;

struct Permissive;

impl Guards for Permissive {
    fn suspect(&self, _: &[u8]) -> Option<Suspicion> {
        None
    }

    fn is_public(&self, _: &[u8]) -> bool {
        true
    }

    fn mask(&self, _: &mut [u8]) {}

    fn is_setting(&self, _: &[u8], _: bool, _: &dyn Fn(&[u8]) -> bool) -> bool {
        false
    }
}

impl Caller for Permissive {
    fn guards(&self) -> &dyn Guards {
        self
    }

    fn permit_setting(&self, _: &[u8]) -> Result<(), Errno> {
        Ok(())
    }

    fn now(&self) -> Timestamp {
        Timestamp::default()
    }

    fn permit(&self, _: &[u8], _: Reach) -> Result<(), Errno> {
        Ok(())
    }

    fn journal(&self) -> Option<&Journal> {
        None
    }

    fn proceed(&self) -> Result<(), Errno> {
        Ok(())
    }

    fn out_of_memory(&self) {}

    fn load_failed(&self, _: &[u8], _: &io::Error) {}
}

/// A path that cannot climb out of the directory: links lead only downwards, and `..` follows a name.
fn path(rng: &mut Rng) -> String {
    let mut path = [""; 3].map(|_| ["a", "b", "c", "d"][rng.usize(..4)])
        [..rng.usize(1..=3).min(rng.usize(1..=3))]
        .join("/");
    match rng.u8(..20) {
        0 => path += "/",
        1 => path = format!("./{path}/../a"),
        _ => {}
    }
    path
}

async fn open(view: &View, path: &str, options: OpenOptions) -> Result<File, Errno> {
    let Opened::File(file) = view.open(path.as_bytes(), options).await? else { panic!("{path} is special") };
    Ok(file)
}

type Answer = Result<String, i32>;

fn real<T: std::fmt::Debug>(result: io::Result<T>) -> Answer {
    result.map(|value| format!("{value:?}")).map_err(|error| error.raw_os_error().unwrap())
}

fn ours<T: std::fmt::Debug>(result: Result<T, Errno>) -> Answer {
    result.map(|value| format!("{value:?}")).map_err(|errno| errno as i32)
}

/// Makes one operation on both, and gives its name and their answers.
async fn step(rng: &mut Rng, top: &Path, view: &View) -> (String, Answer, Answer) {
    let (p, q) = (path(rng), path(rng));
    let (host_p, host_q, bytes) = (top.join(&p), top.join(&q), vec![rng.u8(..); rng.usize(..9)]);
    let (at, to, offset) = (p.as_bytes(), q.as_bytes(), rng.u64(..12));
    let writer = || fs::OpenOptions::new().write(true).create(true).truncate(false).open(&host_p);
    let update = OpenOptions { truncate: false, ..OpenOptions::WRITE };
    let (name, expected, got) = match rng.u8(..14) {
        0 | 1 => ("mkdir", real(fs::create_dir(&host_p)), ours(view.mkdir(at, 0o777).await)),
        2 => ("rmdir", real(fs::remove_dir(&host_p)), ours(view.rmdir(at).await)),
        3 | 4 => ("unlink", real(fs::remove_file(&host_p)), ours(view.unlink(at).await)),
        5 | 6 => ("rename", real(fs::rename(&host_p, &host_q)), ours(view.rename(at, to).await)),
        7 => ("link", real(fs::hard_link(&host_p, &host_q)), ours(view.link(at, to).await)),
        8 if !p.contains("..") && !p.ends_with('/') => {
            ("symlink", real(symlink(&p, &host_q)), ours(view.symlink(at, to).await))
        }
        9 => {
            let written =
                async { open(view, &p, update).await?.write(view, Some(offset), &bytes).await.map(drop) };
            ("write", real(writer().and_then(|file| file.write_all_at(&bytes, offset))), ours(written.await))
        }
        10 => {
            let cut = async { open(view, &p, update).await?.set_len(view, offset).await };
            ("truncate", real(writer().and_then(|file| file.set_len(offset))), ours(cut.await))
        }
        11 => {
            let mut read = Vec::new();
            let result =
                async { open(view, &p, OpenOptions::READ).await?.read(view, 0, 99, &mut read).await }.await;
            ("read", real(fs::read(&host_p)), ours(result.map(|_| read)))
        }
        12 => {
            let names = fs::read_dir(&host_p).map(|entries| {
                let names = entries.map(|entry| entry.unwrap().file_name().into_encoded_bytes());
                Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>())
            });
            let listed = view
                .read_dir(at)
                .await
                .map(|entries| Vec::from_iter(entries.into_iter().map(|entry| entry.name)));
            ("list", real(names), ours(listed))
        }
        _ => {
            let expected = fs::symlink_metadata(&host_p)
                .map(|m| (!m.is_dir()).then(|| (m.is_symlink(), m.len(), m.nlink())));
            let got = view.look_up(at, false).await.map(Result::unwrap);
            (
                "lstat",
                real(expected),
                ours(got.map(|m| (!m.is_dir()).then(|| (m.is_symlink(), m.size, m.links)))),
            )
        }
    };
    (format!("{name} {p} {q}"), expected, got)
}

fn starting_tree() -> TempDir {
    let top = TempDir::new().unwrap();
    fs::create_dir_all(top.path().join("a/b")).unwrap();
    fs::write(top.path().join("a/c"), "lower").unwrap();
    symlink("a/b", top.path().join("d")).unwrap();
    top
}

#[test]
fn agrees_with_a_real_directory() {
    for seed in 0..90 {
        let (model, mounted, time) = (starting_tree(), starting_tree(), Timestamp::default());
        let mut tree = Snapshot::empty(time);
        let mount = |access| {
            vec![("/m", Entry::mount(Arc::new(HostDir::open(mounted.path(), |_| false).unwrap()), access))]
        };
        let entries = match seed % 3 {
            0 => vec![
                ("/m/a/b", Entry::dir()),
                ("/m/a/c", Entry::file(b"lower")),
                ("/m/d", Entry::symlink(b"a/b")),
            ],
            1 => mount(Access::CopyOnWrite),
            _ => mount(Access::ReadWrite),
        };
        entries.into_iter().for_each(|(at, entry)| tree.plant(at.as_bytes(), entry, time).unwrap());
        let budget = Arc::new(Budget::new(1 << 20));
        let mut view = View::new(Arc::new(Fs::new(tree, budget.clone())), Arc::new(Permissive));
        futures_lite::future::block_on(async {
            view.chdir(b"/m").await.unwrap();
            let mut rng = Rng::with_seed(seed);
            for index in 0..400 {
                let (operation, expected, got) = step(&mut rng, model.path(), &view).await;
                // Where a call is wrong in two ways, which error Linux gives depends on its version.
                let is_ambiguous =
                    operation.contains("/ ") || operation.ends_with('/') || operation.starts_with("rename");
                assert!(
                    expected == got || is_ambiguous && expected.is_err() && got.is_err(),
                    "seed {seed}, step {index}, {operation}: real {expected:?}, ours {got:?}"
                );
            }
        });
        drop(view);
        assert_eq!(budget.used(), 0);
    }
}
