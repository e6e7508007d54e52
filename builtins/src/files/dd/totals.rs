//! What `dd` says of its work.

/// Whole blocks and partial ones.
#[derive(Default)]
pub struct Records([u64; 2]);

impl Records {
    pub fn note(&mut self, length: usize, block: usize) {
        self.0[usize::from(length < block)] += 1;
    }
}

#[derive(Default)]
pub struct Totals {
    pub read: Records,
    pub written: Records,
    pub truncated: u64,
    pub bytes: u64,
    /// The last second for which progress was shown, on a line that is not ended yet.
    shown: Option<u64>,
}

impl Totals {
    /// The lines for the end of the copy. `status` is the value of that operand.
    pub fn report(&mut self, status: &[u8], seconds: f64) -> String {
        if status == b"none" {
            return String::new();
        }
        let (Records([whole_in, partial_in]), Records([whole_out, partial_out])) =
            (&self.read, &self.written);
        let mut text = String::from(if self.shown.take().is_some() { "\n" } else { "" });
        text += &format!("{whole_in}+{partial_in} records in\n{whole_out}+{partial_out} records out\n");
        if self.truncated > 0 {
            text += &format!(
                "{} truncated record{}\n",
                self.truncated,
                if self.truncated == 1 { "" } else { "s" }
            );
        }
        if status != b"noxfer" {
            text += &(transfer_line(self.bytes, seconds.max(1e-6), 6) + "\n");
        }
        text
    }

    /// The line of `status=progress`, if another second has passed.
    pub fn progress(&mut self, seconds: f64) -> Option<String> {
        (seconds as u64 > self.shown.unwrap_or(0)).then(|| {
            self.shown = Some(seconds as u64);
            format!("\r{}", transfer_line(self.bytes, seconds, 0))
        })
    }
}

/// `3072 bytes (3.1 kB, 3.0 KiB) copied, 0.0001 s, 31 MB/s`
fn transfer_line(bytes: u64, seconds: f64, decimals: usize) -> String {
    let scaled = |amount: f64, base: f64, units: &[&str]| {
        let power = (1..=units.len()).rfind(|&power| amount >= base.powi(power as i32))?;
        let value = amount / base.powi(power as i32);
        Some(format!("{value:.0$} {1}", usize::from(value < 9.95), units[power - 1]))
    };
    let decimal = |amount| scaled(amount, 1000.0, &["kB", "MB", "GB", "TB"]);
    let sizes: Vec<_> = decimal(bytes as f64)
        .into_iter()
        .chain(scaled(bytes as f64, 1024.0, &["KiB", "MiB", "GiB", "TiB"]))
        .collect();
    let sizes = if sizes.is_empty() { String::new() } else { format!(" ({})", sizes.join(", ")) };
    let rate = decimal(bytes as f64 / seconds)
        .unwrap_or_else(|| format!("{:.1} kB", bytes as f64 / seconds / 1000.0));
    format!(
        "{bytes} byte{}{sizes} copied, {seconds:.decimals$} s, {rate}/s",
        if bytes == 1 { "" } else { "s" }
    )
}
