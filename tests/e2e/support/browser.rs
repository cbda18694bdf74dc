//! Pages in Chromium: on a desk, on a phone and on paper.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::tshark::is_root;
use super::{Running, Scratch, program, run};

/// What a reader sees.
pub struct Seen {
    pub text: String,
    pub is_green: bool,
    /// The nodes that are red on the map.
    pub marked: Vec<String>,
}

fn chromium(scratch: &Scratch, page: &str, job: &str) -> String {
    run(&mut browser(scratch, page, job), b"").exits(0).out
}

fn browser(scratch: &Scratch, page: &str, job: &str) -> Command {
    let profile = format!("--user-data-dir={}", scratch.path("browser"));
    let address = format!("file://{}", scratch.file("page.html", page));
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        &profile,
        job,
        &address,
    ];
    // With this flag Chromium ends once the page has loaded, so only a print may have it.
    flags.extend(job.starts_with("--print").then_some("--no-pdf-header-footer"));
    flags.extend(is_root().then_some("--no-sandbox"));
    let mut browser = Command::new("chromium");
    browser.args(flags);
    browser
}

/// Shows each page wide and light, and narrow and dark. It fails on whatever `measure.js` finds.
pub fn look(pages: &[String]) -> Vec<Seen> {
    let mut frames =
        format!("<meta charset=utf-8><script>{}</script><body>", include_str!("measure.js"));
    for page in pages {
        let page = page.replace('&', "&amp;").replace('"', "&quot;");
        for (width, scheme) in [(1100, "light"), (390, "dark")] {
            frames += &format!(
                "<iframe width={width} style='color-scheme:{scheme}' srcdoc=\"{page}\"></iframe>"
            );
        }
    }
    let document = chromium(&Scratch::new(), &frames, "--dump-dom");
    let json = document.rsplit_once("<body>").unwrap().1.split_once("</body>").unwrap().0;
    let results: Vec<[Value; 2]> =
        serde_json::from_str::<Vec<Value>>(json).unwrap().as_chunks().0.to_vec();
    assert_eq!(results.len(), pages.len());
    let seen = |[wide, narrow]: [Value; 2]| {
        let text = wide["text"].as_str().unwrap().to_string();
        for (result, is_dark) in [(&wide, false), (&narrow, true)] {
            assert_eq!(result["faults"], Value::Array(Vec::new()), "{:?}", text.lines().next());
            assert_eq!(result["isDark"], is_dark);
        }
        let marked = serde_json::from_value(wide["marked"].clone()).unwrap();
        Seen { text, is_green: wide["isGreen"] == true || narrow["isGreen"] == true, marked }
    };
    results.into_iter().map(seen).collect()
}

/// Prints the page to a PDF file on A4. Returns the file's path, and what `pdfinfo` says of it.
fn to_pdf(scratch: &Scratch, page: &str) -> (String, String) {
    let pdf = scratch.path("page.pdf");
    chromium(scratch, page, &format!("--print-to-pdf={pdf}"));
    let facts = program("pdfinfo", &[&pdf]).prints("(A4)").out;
    (pdf, facts)
}

/// The text that is on the paper, without white space.
pub fn print(page: &str) -> String {
    let scratch = Scratch::new();
    let (pdf, _) = to_pdf(&scratch, page);
    program("pdftotext", &["-raw", &pdf, "-"]).out.split_whitespace().collect()
}

pub fn print_sheets(page: &str) -> usize {
    let (_, facts) = to_pdf(&Scratch::new(), page);
    facts.lines().find_map(|line| line.strip_prefix("Pages:")?.trim().parse().ok()).unwrap()
}

/// Runs `script`, the body of an async function, at the end of the page. Gives its result.
pub fn evaluate(page: &str, script: &str) -> Value {
    let report = "(it) => console.log('RESULT ' + encodeURIComponent(JSON.stringify(it)) + ' ')";
    let page = format!(
        "{page}<script>setTimeout(() => ({report})('timed out'), 200000); (async () => {{ {script} }})().catch(String).then({report})</script>"
    );
    let scratch = Scratch::new();
    let mut command = browser(&scratch, &page, "--enable-logging=stderr");
    let mut running = Running::start(command.stderr(Stdio::piped()));
    let mut log =
        BufReader::new(running.child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let result = log
        .find_map(|line| Some(line.split_once("RESULT ")?.1.split(' ').next()?.to_string()))
        .unwrap();
    running.signal("TERM");
    let mut parts = result.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    parts.for_each(|part| {
        bytes.extend([hex::decode(&part[..2]).unwrap(), part[2..].into()].concat())
    });
    serde_json::from_slice(&bytes).unwrap()
}
