//! Failures of hermitsh itself, as opposed to the script's.

pub struct Failure {
    pub kind: &'static str,
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn io(message: String) -> Self {
        Self { kind: "io", status: 1, message }
    }

    /// Refuses `what`, because the binary was built without a cargo feature.
    #[cfg(not(all(feature = "mcp", feature = "wasi")))]
    pub fn needs_feature(what: &str, feature: &str) -> Self {
        format!("{what} needs the feature {feature}, which this build lacks; build it without --no-default-features").into()
    }
}

/// Any other error converts to a usage failure, with status 2.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { kind: "usage", status: 2, message: error.into().to_string() }
    }
}
