//! The installed Wireshark, as its tshark describes it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A plugin loads in one minor version only.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    Personal,
    Global,
}

pub struct Folders {
    /// Named after the version.
    pub plugins: PathBuf,
    pub configuration: PathBuf,
    /// Wireshark 4.0 has no personal extcap folder.
    pub extcap: Option<PathBuf>,
}

impl Folders {
    /// The only folder from which dissectors are loaded.
    pub fn dissectors(&self) -> PathBuf {
        self.plugins.join("epan")
    }

    /// The Lua dissector's place, which is the same for every version.
    pub fn script(&self) -> PathBuf {
        self.plugins.with_file_name("loti.lua")
    }
}

pub struct Tshark {
    program: PathBuf,
    pub version: Version,
    pub personal: Folders,
    pub global: Folders,
    /// Wireshark then ignores personal plugins.
    pub is_root: bool,
}

/// Standard output and standard error. The status says nothing: it is 0 when a plugin fails to load.
pub struct Said {
    pub out: String,
    pub err: String,
}

fn run(command: &mut Command) -> Result<Said> {
    let output = command.output().with_context(|| {
        format!(
            "cannot run {}, which knows Wireshark's version and folders. Install it \
             (on Debian: sudo apt-get install tshark), or name it with --tshark",
            command.get_program().display()
        )
    })?;
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Said { out, err })
}

/// A damaged or doubled plugin ends tshark before it answers. tshark is then asked again with an empty
/// home, in which it finds no plugin. The paths in that answer are rewritten for the real home.
fn ask(program: &Path, args: &[&str]) -> Result<Said> {
    let said = run(Command::new(program).args(args))?;
    let Some(home) = std::env::home_dir().filter(|_| said.out.is_empty()) else { return Ok(said) };
    let empty = tempfile::tempdir()?;
    // Wireshark keeps to its older folder if that is the only one.
    for folder in
        [".wireshark", ".config/wireshark"].into_iter().filter(|folder| home.join(folder).is_dir())
    {
        std::fs::create_dir_all(empty.path().join(folder))?;
    }
    let said = run(Command::new(program).args(args).env("HOME", empty.path()))?;
    ensure!(
        !said.out.is_empty(),
        "{} ends without an answer. A damaged or doubled plugin does that: look for copies of loti.so \
         in Wireshark's global plugin folder. {}",
        program.display(),
        said.err.trim(),
    );
    let out = said.out.replace(&*empty.path().to_string_lossy(), &home.to_string_lossy());
    Ok(Said { out, ..said })
}

impl Tshark {
    pub fn ask(program: PathBuf) -> Result<Self> {
        let banner = ask(&program, &["--version"])?.out;
        let version = banner.split_whitespace().find_map(|word| {
            let mut numbers = word.split('.').map(|number| number.parse().ok());
            Some(Version { major: numbers.next()??, minor: numbers.next()?? })
        });
        let version =
            version.with_context(|| format!("{} does not tell its version", program.display()))?;
        let listed = ask(&program, &["-G", "folders"])?;
        let folder = |name: &str| {
            let mut rows = listed.out.lines().filter_map(|line| line.split_once(':'));
            rows.find(|(key, _)| *key == name).map(|(_, path)| PathBuf::from(path.trim()))
        };
        let folders = |scope: &str| -> Result<Folders> {
            let needed = |name: String| {
                folder(&name).with_context(|| {
                    format!("`tshark -G folders` names no \"{name}\". {}", listed.err.trim())
                })
            };
            Ok(Folders {
                plugins: needed(format!("{scope} Plugins"))?,
                configuration: needed(format!("{scope} configuration"))?,
                extcap: folder(&format!("{scope} Extcap path"))
                    .or(folder("Extcap path").filter(|_| scope == "Global")),
            })
        };
        let is_root = crate::platform::is_root()?;
        Ok(Self {
            version,
            personal: folders("Personal")?,
            global: folders("Global")?,
            is_root,
            program,
        })
    }

    pub fn folders(&self, scope: Audience) -> &Folders {
        if scope == Audience::Global { &self.global } else { &self.personal }
    }

    /// Whether Wireshark will try to load a file that stands there.
    pub fn looks_at(&self, plugin: &Path) -> bool {
        let is_in = |folders: &Folders| plugin.parent() == Some(&folders.dissectors());
        plugin.extension().is_some_and(|extension| extension == "so")
            && (is_in(&self.global) || (is_in(&self.personal) && !self.is_root))
    }

    pub fn run(&self, args: &[&str], input: impl Into<Stdio>) -> Result<Said> {
        run(Command::new(&self.program).args(args).stdin(input))
    }
}
