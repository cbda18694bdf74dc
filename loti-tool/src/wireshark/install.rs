//! Puts the plugin and its profile, or else the Lua dissector, and the extcap in place, and takes them away.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::plugin::{BUILT_NAME, HOW_TO_BUILD, Plugin};
use super::receipt::Receipt;
use super::{Audience, Tshark};
use crate::output::{self, Out};

const SCRIPT: &[u8] = include_bytes!("../../../dissector/loti.lua");
const PROFILE: [(&str, &[u8]); 4] = [
    ("colorfilters", include_bytes!("../../profile/colorfilters")),
    ("dfilter_buttons", include_bytes!("../../profile/dfilter_buttons")),
    ("io_graphs", include_bytes!("../../profile/io_graphs")),
    ("preferences", include_bytes!("../../profile/preferences")),
];

pub fn install(
    tshark: &Tshark,
    scope: Audience,
    plugin: Option<PathBuf>,
    out: &mut Out,
) -> Result<()> {
    ensure!(
        scope == Audience::Global || !tshark.is_root,
        "Wireshark ignores personal plugins when it runs as root. Add --global, or run this as an ordinary user"
    );
    let folders = tshark.folders(scope);
    let mut receipt = Receipt::open(tshark, scope)?;
    let place = folders.dissectors().join("loti.so");
    let mut others = Plugin::find_installed(tshark).into_iter().flatten().map(|copy| copy.path);
    if let Some(other) = others.find(|path| tshark.looks_at(path) && !receipt.owns(path)) {
        bail!(
            "Wireshark already has the plugin as {}, and two copies clash. `loti-tool wireshark check` tells whether that copy works. To replace that copy, first remove it in the way in which it was installed",
            other.display()
        );
    }
    let mut files = match plugin.or_else(Plugin::find_built) {
        Some(plugin) => {
            let Plugin { path, bytes, built_for } = Plugin::read(&plugin)?;
            ensure!(
                built_for == tshark.version,
                "{} was built for Wireshark {built_for}, and this is {}, which would not load it. {HOW_TO_BUILD}",
                path.display(),
                tshark.version,
            );
            let profile = folders.configuration.join("profiles/LOTI");
            let profile = PROFILE.map(|(name, bytes)| (profile.join(name), bytes.into(), 0o644));
            [(place, bytes, 0o644)].into_iter().chain(profile).collect()
        }
        None => {
            // The script would replace a plugin that works, and that does more.
            ensure!(
                !receipt.owns(&place),
                "the binary plugin is installed, and there is no {BUILT_NAME} beside this program to renew it. \
                 {HOW_TO_BUILD}. To get the Lua dissector in its place, run `loti-tool wireshark uninstall` first"
            );
            // The profile's filters need fields that only the binary plugin has.
            vec![(folders.script(), SCRIPT.into(), 0o644)]
        }
    };
    match &folders.extcap {
        Some(folder) => {
            let program =
                std::env::current_exe().and_then(fs::read).context("cannot read this program")?;
            files.push((folder.join("loti-tool"), program, 0o755));
        }
        None => output::note(format_args!(
            "Wireshark {} has no personal extcap folder, so the simulated interface needs --global. \
             This does the same: loti-tool simulate --live -o - | wireshark -k -i -",
            tshark.version
        )),
    }
    let mut put_all = || {
        for (path, bytes, mode) in &files {
            if path.symlink_metadata().is_ok() && !receipt.owns(path) {
                out.line(format_args!(
                    "Kept {}, which was changed or came from elsewhere",
                    path.display()
                ));
            } else {
                receipt.put(path, bytes, *mode)?;
                out.line(format_args!("Installed {}", path.display()));
            }
        }
        // An example is the plugin for the previous version of Wireshark.
        let outdated =
            receipt.files().into_iter().filter(|old| files.iter().all(|(path, ..)| path != old));
        remove(outdated, &mut receipt, out)
    };
    put_all().map_err(|error| suggest_sudo(error, scope))
}

pub fn uninstall(tshark: &Tshark, scope: Audience, out: &mut Out) -> Result<()> {
    let mut receipt = Receipt::open(tshark, scope)?;
    if receipt.files().is_empty() {
        out.line(match scope {
            Audience::Personal => {
                "Nothing was installed for this user. --global looks at what was installed for all"
            }
            Audience::Global => "Nothing was installed with --global",
        });
        return Ok(());
    }
    remove(receipt.files(), &mut receipt, out)
        .and_then(|()| receipt.discard())
        .map_err(|error| suggest_sudo(error, scope))
}

fn remove(
    files: impl IntoIterator<Item = PathBuf>,
    receipt: &mut Receipt,
    out: &mut Out,
) -> Result<()> {
    for path in files {
        if receipt.take_back(&path)? {
            out.line(format_args!("Removed {}", path.display()));
        } else if path.exists() {
            out.line(format_args!(
                "Kept {}, which was changed after it was installed",
                path.display()
            ));
        }
    }
    Ok(())
}

fn suggest_sudo(error: anyhow::Error, scope: Audience) -> anyhow::Error {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    match scope == Audience::Global
        && causes.any(|cause| cause.kind() == ErrorKind::PermissionDenied)
    {
        true => error.context("--global needs sudo"),
        false => error,
    }
}
