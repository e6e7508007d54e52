//! The options that grant the network.

use hermitsh::Network;
use hermitsh::net::HttpClient;

use crate::Failure;

#[derive(Clone, Default)]
pub struct NetworkOptions {
    pub prefixes: Vec<String>,
    pub methods: Vec<String>,
    /// Each is `URL_PREFIX,HEADER,ENV_VAR`.
    pub secrets: Vec<String>,
    pub uses_proxy: bool,
}

/// One `--secret-header`.
pub struct Secret<'a> {
    pub prefix: &'a str,
    pub header: &'a str,
    pub variable: &'a str,
    pub value: String,
}

fn secret(option: &str) -> Result<Secret<'_>, Failure> {
    // Neither message repeats the last field, in case it is the secret itself.
    let [variable, header, prefix] = option.rsplitn(3, ',').collect::<Vec<_>>()[..] else {
        return Err("--secret-header needs URL_PREFIX,HEADER,ENV_VAR".into());
    };
    let value = std::env::var(variable)
        .map_err(|_| format!("--secret-header: the variable named for {header} is not set"))?;
    Ok(Secret { prefix, header, variable, value })
}

impl NetworkOptions {
    pub fn secrets(&self) -> Result<Vec<Secret<'_>>, Failure> {
        self.secrets.iter().map(|option| secret(option)).collect()
    }

    /// The network that the options grant, if any. `is_wanted` says whether an MCP server uses a secret.
    pub fn network(&self, is_wanted: impl Fn(&Secret) -> bool) -> Result<Option<Network>, Failure> {
        let secrets = self.secrets()?;
        if self.prefixes.is_empty() && self.uses_proxy {
            return Err("--allow-proxy needs --allow-net".into());
        } else if self.prefixes.is_empty() {
            let is_unused = self.methods.is_empty() && secrets.iter().all(is_wanted);
            let mistake =
                "--allow-method needs --allow-net, and --secret-header needs that or a URL of --mcp";
            return if is_unused { Ok(None) } else { Err(mistake.into()) };
        }
        let methods = ["GET", "HEAD"].into_iter().chain(self.methods.iter().map(String::as_str));
        let mut network = self.prefixes.iter().fold(Network::new().methods(methods), Network::allow);
        if self.uses_proxy {
            let client =
                HttpClient::new().proxy_from_env().map_err(|error| format!("--allow-proxy: {error}"))?;
            network = network.transport(client);
        }
        let add = |network: Network, secret: &Secret| {
            network.secret_header(secret.prefix, secret.header, &secret.value)
        };
        Ok(Some(secrets.iter().fold(network, add)))
    }
}
