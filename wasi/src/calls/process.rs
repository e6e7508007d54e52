//! Arguments, environment, clocks, randomness and notices.

use hermitsh_kernel::{Errno, Notice, NoticeKind, Obstacle, Signal, path};

use crate::abi::{Answer, nanoseconds};
use crate::guest::Guest;
use crate::memory::{CHUNK, Memory};

/// The reason that `proc_refuse` is given for a native extension.
const NATIVE_CODE: u32 = 1;
/// How much of a name a notice shows.
const LONGEST_NAME: usize = 100;

fn size(strings: &[Vec<u8>]) -> usize {
    strings.iter().map(|string| string.len() + 1).sum()
}

/// Writes C strings and the array that points to them.
fn put_strings(m: &mut Memory, strings: &[Vec<u8>], pointers: u32, buffer: u32) -> Answer {
    m.check(pointers, strings.len() * 4)?;
    m.check(buffer, size(strings))?;
    let mut at = buffer as usize;
    for (index, string) in strings.iter().enumerate() {
        m.put_u32(pointers + index as u32 * 4, at)?;
        m.put(at as u32, string)?;
        m.put((at + string.len()) as u32, &[0])?;
        at += string.len() + 1;
    }
    Ok(())
}

impl Guest {
    /// The working directory is put after the arguments, in memory that the program keeps for good.
    pub async fn args_sizes_get(&self, m: &mut Memory<'_>, count: u32, bytes: u32) -> Answer {
        m.put_u32(count, self.args.len())?;
        m.put_u32(bytes, size(&self.args) + self.cwd.as_ref().map_or(0, |(_, cwd)| cwd.len() + 1))
    }

    pub async fn args_get(&mut self, m: &mut Memory<'_>, pointers: u32, buffer: u32) -> Answer {
        put_strings(m, &self.args, pointers, buffer)?;
        let Some((address, cwd)) = self.cwd.take() else { return Ok(()) };
        put_strings(m, &[cwd], address, buffer.saturating_add(size(&self.args) as u32))
    }

    fn environ(&self) -> Vec<Vec<u8>> {
        self.p.env().iter().map(|(name, value)| [name, b"=", value].concat()).collect()
    }

    pub async fn environ_sizes_get(&self, m: &mut Memory<'_>, count: u32, bytes: u32) -> Answer {
        let environ = self.environ();
        m.put_u32(count, environ.len())?;
        m.put_u32(bytes, size(&environ))
    }

    pub async fn environ_get(&self, m: &mut Memory<'_>, pointers: u32, buffer: u32) -> Answer {
        put_strings(m, &self.environ(), pointers, buffer)
    }

    /// Both clocks of processor time give that of the whole program.
    pub(super) fn clock(&self, clock: u32) -> Answer<u64> {
        match clock {
            0 => Ok(nanoseconds(self.p.now())),
            1 => Ok(self.p.monotonic().as_nanos() as u64),
            2 | 3 => Ok(self.usage.total(&self.p).as_nanos() as u64),
            _ => Err(Errno::EINVAL.into()),
        }
    }

    pub async fn clock_res_get(&self, m: &mut Memory<'_>, clock: u32, out: u32) -> Answer {
        self.clock(clock)?;
        m.put_words(out, [1])
    }

    pub async fn clock_time_get(&self, m: &mut Memory<'_>, clock: u32, _: u64, out: u32) -> Answer {
        m.put_words(out, [self.clock(clock)?])
    }

    pub async fn random_get(&self, m: &mut Memory<'_>, at: u32, len: u32) -> Answer {
        m.check(at, len as usize)?;
        for done in (0..len).step_by(CHUNK) {
            let mut chunk = vec![0; CHUNK.min((len - done) as usize)];
            self.p.random(&mut chunk);
            m.put(at + done, &chunk)?;
            self.p.meter().tick(chunk.len() / 64).await;
        }
        Ok(())
    }

    /// Leaves a notice that something is not supported. The words around its name are ours, not the program's.
    pub async fn proc_refuse(&self, m: &mut Memory<'_>, reason: u32, at: u32, len: u32) -> Answer {
        let what = m.get(at, LONGEST_NAME.min(len as usize))?;
        let [program, what] = [path::basename(self.p.name()), &what].map(String::from_utf8_lossy);
        let what = what.escape_debug().to_string().replace("\\'", "'");
        let message = match reason {
            NATIVE_CODE => format!("{program}: {what} is native code, which cannot run in the sandbox"),
            _ => format!("{program}: {what} is not supported"),
        };
        let notice = Notice::new(NoticeKind::Unsupported, message);
        self.p.notice(self.p.system().advised(notice, Obstacle::NeedsHostProgram));
        Ok(())
    }

    pub async fn proc_raise(&self, _: &mut Memory<'_>, signal: u32) -> Answer {
        // WASI has no SIGSTKFLT, which is 16 on Linux.
        let number = match signal {
            0..=15 => signal,
            16..=30 => signal + 1,
            _ => return Err(Errno::EINVAL.into()),
        };
        Ok(self.p.kill(self.p.pid(), Signal::new(number as u8)).await?)
    }
}
