//! `uuidgen`: make a UUID.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};
use sha1::Digest;
use uuid::{Builder, Uuid};

pub const SPEC: Spec = Spec::new("uuidgen", "print a new UUID")
    .options(&[
        Opt::flag("r", "random", "make a random one (the default)"),
        Opt::flag("t", "time", "make one from the time"),
        Opt::value(
            "n",
            "namespace",
            "UUID",
            "make one for a name in this namespace, or in @dns, @url, @oid or @x500",
        ),
        Opt::value("N", "name", "NAME", "the name"),
        Opt::flag("x", "hex", "read the name as hexadecimal bytes"),
        Opt::flag("m", "md5", "hash the name with MD5"),
        Opt::flag("s", "sha1", "hash the name with SHA-1"),
    ])
    .version("uuidgen from util-linux 2.38.1");

/// The ticks of 100 ns from the start of the Gregorian calendar, where a UUID's time starts, to 1970.
const TICKS_BEFORE_1970: u64 = 0x01b2_1dd2_1381_4000;

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let way = args.last_of(&["random", "time", "md5", "sha1"]);
    let is_hashed = matches!(way, Some("md5" | "sha1"));
    let mut random = [0; 16];
    p.random(&mut random);
    let builder = match (args.value("n"), args.value("N")) {
        (Some(_), None) => return Err(Error::usage("--namespace requires --name argument")),
        (None, Some(_)) => return Err(Error::usage("--name requires --namespace argument")),
        (Some(_), Some(_)) if !is_hashed => return Err(Error::usage("--namespace requires --md5 or --sha1")),
        (None, None) if is_hashed => {
            return Err(Error::usage("--md5 or --sha1 requires --namespace argument"));
        }
        (Some(space), Some(name)) => {
            let name =
                if args.has("x") { data_encoding::HEXLOWER_PERMISSIVE.decode(name) } else { Ok(name.into()) };
            let name = name.map_err(|_| Error::usage("not a valid hex string"))?;
            let text = [namespace(space)?.as_bytes(), &name[..]].concat();
            if way == Some("md5") {
                Builder::from_md5_bytes(md5::Md5::digest(text).into())
            } else {
                let digest = sha1::Sha1::digest(text);
                Builder::from_sha1_bytes(std::array::from_fn(|index| digest[index]))
            }
        }
        (None, None) if way == Some("time") => {
            let now = p.now();
            let ticks =
                now.seconds.cast_unsigned().wrapping_mul(10_000_000).wrapping_add((now.nanos / 100).into());
            // There is no network card, and RFC 9562 has a random node marked by its multicast bit.
            let [high, low, first, b, c, d, e, f, ..] = random;
            let (counter, node) = (u16::from_be_bytes([high, low]), [first | 1, b, c, d, e, f]);
            Builder::from_gregorian_timestamp(ticks.wrapping_add(TICKS_BEFORE_1970), counter, &node)
        }
        (None, None) => Builder::from_random_bytes(random),
    };
    p.write(format!("{}\n", builder.into_uuid()).as_bytes()).await.map(|()| Status::SUCCESS)
}

fn namespace(text: &[u8]) -> Result<Uuid> {
    match text {
        b"@dns" => Ok(Uuid::NAMESPACE_DNS),
        b"@url" => Ok(Uuid::NAMESPACE_URL),
        b"@oid" => Ok(Uuid::NAMESPACE_OID),
        b"@x500" | b"@x.500" => Ok(Uuid::NAMESPACE_X500),
        [b'@', ..] => Err(Error::usage(format!("unknown namespace alias: '{}'", text.as_bstr()))),
        // The library also reads forms with braces or without hyphens, which uuidgen does not.
        _ => Uuid::try_parse_ascii(text)
            .ok()
            .filter(|_| text.len() == 36)
            .ok_or_else(|| Error::usage(format!("invalid uuid for namespace: '{}'", text.as_bstr()))),
    }
}
