//! What is read for a file: its bytes, or what `--pre` or a decompressor makes of them, decoded to UTF-8.

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8};
use hermitsh_kernel::{Args, Child, Descriptor, Errno, Metering, OpenOptions, Process, Result, Stop};

use super::config::enabled;
use super::rules::{Rules, Verdict};

const DECOMPRESSORS: [(&str, &str); 8] = [
    (".gz", "gzip"),
    (".tgz", "gzip"),
    (".bz2", "bzip2"),
    (".tbz2", "bzip2"),
    (".xz", "xz"),
    (".txz", "xz"),
    (".zst", "zstd"),
    (".zstd", "zstd"),
];

pub struct Sources {
    preprocessor: Option<Vec<u8>>,
    preprocessed: Rules,
    decompress: bool,
}

impl Sources {
    pub fn new(args: &Args, meter: &dyn Metering) -> Result<Self> {
        let mut preprocessed = Rules::default();
        args.values("pre-glob").try_for_each(|glob| preprocessed.add(glob, false, meter))?;
        let preprocessor = args.value("pre").filter(|command| !command.is_empty()).map(<[u8]>::to_vec);
        Ok(Self { preprocessor, preprocessed, decompress: enabled(args, "search-zip", "no-search-zip") })
    }

    fn command(&self, name: &[u8], meter: &impl Metering) -> Result<Option<Vec<Vec<u8>>>, Stop> {
        if let Some(command) = &self.preprocessor {
            let verdict = self.preprocessed.verdict(name, false, meter)?;
            let wanted = verdict.map_or(!self.preprocessed.lists_any(), |verdict| verdict == Verdict::Listed);
            return Ok(wanted.then(|| vec![command.clone(), name.to_vec()]));
        }
        let found = DECOMPRESSORS.iter().find(|(suffix, _)| self.decompress && name.ends_with_str(suffix));
        Ok(found.map(|&(_, command)| vec![command.into(), "-dc".into()]))
    }

    /// What to read, and the process that writes it if there is one.
    pub async fn open(
        &self,
        p: &mut Process,
        name: &[u8],
    ) -> Result<Result<(Descriptor, Option<Child>), Errno>> {
        let file = if name == b"-" { p.fd(0).cloned() } else { p.open(name, OpenOptions::READ).await };
        let (Ok(input), Some(command)) = (&file, self.command(name, p.meter())?.filter(|_| name != b"-"))
        else {
            return Ok(file.map(|file| (file, None)));
        };
        let (reader, writer) = Descriptor::pipe(p.meter());
        let mut child = p.fork()?;
        child.set_fd(0, Some(input.clone()));
        child.set_fd(1, Some(writer));
        Ok(p.spawn(child, command).await.map(|child| (reader, Some(child))))
    }
}

/// Drops a UTF-8 byte order mark. For another mark, or with an encoding that was `given`, asks for the `whole` input
/// and turns that into UTF-8.
pub fn decode(
    bytes: &mut Vec<u8>,
    whole: bool,
    given: Option<&'static Encoding>,
    meter: &dyn Metering,
) -> Result<bool, Stop> {
    const WINDOW: usize = 64 << 10;
    let (encoding, mark) = match (Encoding::for_bom(bytes), given) {
        (Some((encoding, mark)), _) if encoding == UTF_8 => {
            bytes.drain(..mark);
            return Ok(false);
        }
        (Some(marked), _) => marked,
        (None, Some(encoding)) => (encoding, 0),
        (None, None) => return Ok(false),
    };
    if whole {
        let (mut decoder, mut text) = (encoding.new_decoder_without_bom_handling(), String::new());
        for window in bytes[mark..].chunks(WINDOW).chain([&[][..]]) {
            let room = decoder.max_utf8_buffer_length(window.len()).unwrap_or_default();
            meter.admit((text.len() + room).saturating_mul(2))?;
            meter.spend(window.len() / 64)?;
            text.reserve(room);
            _ = decoder.decode_to_string(window, &mut text, window.is_empty());
        }
        *bytes = text.into_bytes();
    }
    Ok(true)
}
