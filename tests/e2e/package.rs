//! The package's scripts, as dpkg calls them on a host with systemd.

use crate::support::daemon::isolated;
use crate::support::*;

#[test]
fn an_upgrade_restarts_the_node_and_a_removal_stops_it() {
    let calls = |steps: &[&str]| {
        let folder = root().join("packaging/debian");
        let steps: String =
            steps.iter().map(|step| format!("{}/{step}; ", folder.display())).collect();
        let script = "mount -t tmpfs none /run; mkdir -p /run/systemd/system; ln -s /bin/echo systemctl; PATH=$PWD; ";
        let scratch = Scratch::new();
        let out = isolated(&[script, &steps].concat(), &scratch.path("")).exits(0).out;
        let of_node = out.lines().filter(|line| line.ends_with(" loti-node.service"));
        of_node.map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(calls(&["postinst configure ''"]), [""; 0]);
    assert_eq!(
        calls(&["prerm upgrade 2", "postrm upgrade 2", "postinst configure 1"]),
        ["try-restart"]
    );
    assert_eq!(calls(&["prerm remove", "postrm remove"]), ["stop"]);
}
