//! Writes a target's seeds into a folder: `corpus TARGET FOLDER`.

fn main() -> std::io::Result<()> {
    let [_, target, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err(std::io::Error::other("expected TARGET FOLDER"));
    };
    std::fs::create_dir_all(folder)?;
    let mut seeds = loti_fuzz::seeds(target).into_iter().enumerate();
    seeds.try_for_each(|(index, seed)| std::fs::write(format!("{folder}/seed-{index}"), seed))
}
