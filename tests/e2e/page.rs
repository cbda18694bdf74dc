//! The page that `scripts/page` builds, in Chromium. `.ci/run` builds it, and runs these tests.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::documents::proof_on_three_clocks;
use crate::support::browser::evaluate;
use crate::support::*;

/// Drops files on the page and types into it, as a reader does, and gives what the page then shows.
const READER: &str = "
const file = (name, hex) => new File([Uint8Array.from(hex.match(/../g) || [], (it) => parseInt(it, 16))], name);
async function ask(files, clocks, required) {
  const dataTransfer = new DataTransfer();
  files.forEach((it) => dataTransfer.items.add(it));
  [element('clocks').value, element('required').value] = [clocks, required];
  document.dispatchEvent(new DragEvent('drop', { dataTransfer }));
  return { ...(await update()), shown: element('answer').innerText };
}";

fn page() -> String {
    fs::read_to_string(BUILT.join("../page/check.html")).expect("run scripts/page first")
}

fn proofs_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let all = paths.flat_map(|it| if it.is_dir() { proofs_in(&it) } else { vec![it] });
    all.filter(|it| it.extension().is_some_and(|it| it == "loti")).collect()
}

#[test]
#[ignore = "needs the WebAssembly target"]
fn every_sample_and_forgery_gets_the_command_lines_answer() {
    let scratch = Scratch::new();
    let (three, clocks) = proof_on_three_clocks(&scratch, "deed", Some("2020-01-01T00:00:00Z"));
    let mut cases: Vec<_> = ["", "2", "3"]
        .map(|it| (vec![PathBuf::from(&three)], b"deed".to_vec(), clocks.join(","), it))
        .into();
    let samples = proofs_in(&root().join("captures"));
    for path in &samples {
        let line = tool(&["decode", "--json", path.to_str().unwrap()])
            .json()
            .pop()
            .unwrap_or_default()
            .to_string();
        let value = |key: &str| {
            line.split_once(&format!("\"{key}\":\"")).map(|it| it.1.split('"').next().unwrap())
        };
        let (content, clock) = (
            hex::decode(value("data").unwrap_or("")).unwrap(),
            value("reference").unwrap_or(&clocks[0]),
        );
        let beside: Vec<_> =
            samples.iter().filter(|it| it.parent() == path.parent()).cloned().collect();
        cases.push((beside, content.clone(), clock.into(), ""));
        for (content, clock) in
            [(&content[..], clock), (&content, ""), (&content, &clocks[1]), (b"other", clock)]
        {
            cases.push((vec![path.clone()], content.into(), clock.into(), ""));
        }
    }
    let (mut asked, mut expected) = (Vec::new(), Vec::new());
    for (proofs, content, clocks, required) in &cases {
        let folder = Scratch::new();
        let mut files = vec![("deed".to_string(), content.clone())];
        files.extend(
            proofs
                .iter()
                .enumerate()
                .map(|(at, it)| (format!("deed.{at:08}.loti"), fs::read(it).unwrap())),
        );
        let paths: Vec<_> = files.iter().map(|(name, bytes)| folder.file(name, bytes)).collect();
        let options = [["--reference", clocks], ["--require", required]]
            .into_iter()
            .filter(|it| !it[1].is_empty());
        let words: Vec<_> = ["verify", "--json", "--documents", &paths[0]]
            .into_iter()
            .chain(options.flatten())
            .collect();
        expected.push(tool(&words).json().remove(0));
        asked.push(json!([
            files.iter().map(|(name, bytes)| json!([name, hex::encode(bytes)])).collect::<Value>(),
            clocks,
            required
        ]));
    }
    let script = format!(
        "{READER} const all = []; for (const [files, clocks, required] of {}) \
         all.push(await ask(files.map((it) => file(...it)), clocks, required)); return all;",
        Value::from(asked)
    );
    let answers = evaluate(&page(), &script);
    assert_eq!(answers.as_array().map(Vec::len), Some(cases.len()), "{answers}");
    for ((answer, expected), case) in answers.as_array().unwrap().iter().zip(&expected).zip(&cases)
    {
        for key in ["proven", "reason", "existed_by"] {
            assert_eq!(answer[key], expected[key], "{:?}: {answer} against {expected}", case.0);
        }
        assert_eq!(answer["shown"].as_str().unwrap().starts_with("Proven, "), expected["proven"]);
    }
    let proven = expected.iter().filter(|it| it["proven"] == true).count();
    assert!(proven > 3 && samples.len() > 10, "{proven} of {}", samples.len());
}

#[test]
#[ignore = "needs the WebAssembly target"]
fn a_large_document_is_hashed_while_the_page_runs_and_a_wrong_file_gets_advice() {
    let scratch = Scratch::new();
    // Of 2^30 zero bytes, by sha256sum.
    let digest = "49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14";
    let (proof, clocks) = proof_on_three_clocks(&scratch, digest, None);
    let script = format!(
        "{READER} const [proof, clock] = [file('big.loti', '{}'), '{}']; let beats = 0; setInterval(() => beats++, 1);
         const piece = new Blob([new Uint8Array(1 << 24)]);
         const large = await ask([new File(Array(64).fill(piece), '<i>' + 'long'.repeat(40)), proof], clock + ' the bank', '');
         document.documentElement.style.width = '320px';
         const [during, fits] = [beats, document.body.scrollWidth <= 320];
         const wrong = await ask([file('deed', '00'), file('deed.loti', '255044462d')], clock, '');
         const short = await ask([file('deed', '00'), proof], clock.slice(0, 8), '');
         const keys = [...document.querySelectorAll('input, textarea')].every((it) => it.labels.length && it.tabIndex === 0);
         return [large.shown, wrong.shown, short.shown, during, fits && keys];",
        hex::encode(fs::read(proof).unwrap()),
        clocks[0]
    );
    let seen = evaluate(&page(), &script);
    for (at, text) in [
        (0, "Proven, on a clock"),
        (0, "<i>longlong"),
        (0, "the bank"),
        (1, "Choose the files that end with .loti"),
        (2, "Paste all 32"),
    ] {
        assert!(seen[at].as_str().is_some_and(|it| it.contains(text)), "{text}: {seen}");
    }
    assert!(seen[3].as_u64() > Some(100) && seen[4] == true, "{seen}");
}
