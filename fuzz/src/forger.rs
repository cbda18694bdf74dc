//! A forger who has no key of a node's. He is its neighbor and picks what it publishes. Then he
//! re-cuts, relabels, reorders and splices all that it signed.

use std::net::SocketAddr;

use loti_core::identity::Identity;
use loti_core::node::{CHAINS, Config, History, Node};
use loti_core::proof::ProofBuf;
use loti_core::random::Random;
use loti_core::verify::{Cache, Keys, Verdict, Verifier};
use loti_core::wire::*;
use loti_proof::checks::Fault;
use loti_proof::{Claim, Refusal};

const ROUNDS: i64 = 8;
/// How many chains are built around each reading.
const ATTEMPTS: usize = 3;
const LONGEST_BOUND: usize = 5;
/// A salt is 8 bytes and a reference 48, as they are hashed.
const SALT: usize = 8;
const REFERENCE: usize = 48;

/// Whose signatures the forger gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Victim {
    OurNode,
    /// The node also signs what our node refuses, as `lotid` does.
    SignsAnything,
}

/// What came of the forger's chains.
#[derive(Debug, Default)]
pub struct Haul {
    pub true_proofs: usize,
    pub doubted: usize,
    /// Each is a proof that `loti-proof` accepts, and that says something false.
    pub lies: Vec<String>,
}

/// The forger's decisions, one byte each. Past their end he always takes the first option.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn below(&mut self, end: usize) -> usize {
        usize::from(self.0.split_off_first().copied().unwrap_or(0)) % end.max(1)
    }

    fn pick<'t, T>(&mut self, options: &'t [T]) -> Option<&'t T> {
        options.get(options.len().checked_sub(1 + self.below(options.len()))?)
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }
}

/// A record, and when it was really made.
struct Made {
    record: RecordBuf,
    time: Timestamp,
}

fn second(number: i64) -> Timestamp {
    Timestamp((1000 + number) * Timestamp::SECOND)
}

fn hashed(reference: &ReferenceBuf) -> Vec<u8> {
    [&reference.creator.0, reference.hash.view().0].concat()
}

/// Content that is meant to be read another way later.
fn bait(choices: &mut Choices, node: NodeId, made: &[Made]) -> Vec<u8> {
    let mut content = Vec::new();
    if choices.below(4) > 0 {
        let chain = [0, 0, 3, 1 << 32][choices.below(4)];
        let time = second(choices.below(3 * ROUNDS as usize) as i64 - ROUNDS);
        content.extend([u64::to_be_bytes(chain), time.0.to_be_bytes()].concat());
    } else {
        let size = choices.below(50);
        content = choices.bytes(size);
    }
    if choices.below(3) > 0 {
        content.extend([0; SALT]);
        for _ in 0..choices.below(3) {
            content.extend(choices.pick(made).into_iter().flat_map(|it| hashed(&it.record.name())));
        }
        // The real salt completes this reference.
        content.extend([node.0, [7; 16]][choices.below(2)].iter().chain(&[7; 24]));
    }
    content.extend(vec![0; [0, 0, 0, 1][choices.below(4)]]);
    content
}

/// Every record that the node and the forger make.
fn play(choices: &mut Choices, victim: Victim, identity: &Identity) -> Vec<Made> {
    let (forger, address) = (Identity::sample(1), SocketAddr::from(([127, 0, 0, 2], 7000)));
    let (history, random) = (History::default(), Random::from_seed(1));
    let mut node =
        Node::new(identity.clone(), Config::DEFAULT, history, random, Default::default());
    node.add_neighbor(forger.id, address).unwrap();
    let mut made: Vec<Made> = Vec::new();
    for round in 0..ROUNDS {
        let (tick_time, time) = (second(round), second(round).plus(Timestamp::SECOND / 2));
        node.wake(tick_time);
        let ticks = (0..CHAINS).filter_map(|chain| node.history().tip(chain));
        let new = ticks.filter(|record| record.tick().unwrap().timestamp == tick_time);
        made.extend(new.map(|record| Made { record: record.clone(), time: tick_time }));

        let mut before = choices.pick(&made).unwrap().record.name();
        let old = BodyBuf::Tick(Tick { chain: 0, timestamp: second(-100) });
        for body in [old.clone(), BodyBuf::Content(b"forged".into()), old] {
            let record = forger.record(body, Salt(made.len() as u64), vec![before]);
            before = record.name();
            made.push(Made { record, time });
        }
        let neighbor_hash = HashBuf::default();
        let tick = NotificationBuf { chain: 0, last_hash: before.hash, neighbor_hash };
        let datagram = DatagramBuf::new(forger.id, MessageBuf::Notification(tick));
        node.receive(time, address, &datagram.encode());

        for _ in 0..2 {
            let content = bait(choices, identity.id, &made);
            let record = match node.publish(time, content.clone()) {
                Ok(hash) => node.history().event(hash).unwrap(),
                Err(_) if victim == Victim::OurNode => continue,
                Err(_) => {
                    let tips = node.history().tip(0).into_iter().map(RecordBuf::name).collect();
                    identity.record(BodyBuf::Content(content), Salt(made.len() as u64), tips)
                }
            };
            made.push(Made { record, time });
        }
    }
    made
}

/// The bytes as references, counted from their end. What is left over makes one of an odd length.
fn references(bytes: &[u8]) -> Option<Vec<ReferenceBuf>> {
    let odd = match bytes.len() % REFERENCE {
        short @ 1..16 => short + REFERENCE,
        rest => rest,
    };
    let (first, whole) = bytes.split_at_checked(odd)?;
    let all = [first].into_iter().filter(|it| !it.is_empty()).chain(whole.chunks(REFERENCE));
    let reference = |bytes: &[u8]| {
        let (creator, hash) = bytes.split_first_chunk()?;
        Some(ReferenceBuf { creator: NodeId(*creator), hash: WireHash(hash).into() })
    };
    all.map(reference).collect()
}

/// The record as a clock event, and as an event with each of many ends of its content.
fn readings(record: &RecordBuf, choices: &mut Choices) -> Vec<RecordBuf> {
    let mut bytes = match record.tick() {
        Some(tick) => [tick.chain.to_be_bytes(), tick.timestamp.0.to_be_bytes()].concat(),
        None => record.content().to_vec(),
    };
    bytes.extend(record.salt.0.to_be_bytes());
    bytes.extend(record.references.iter().flat_map(hashed));
    let read = |body: BodyBuf, end: usize| {
        let (salt, rest) = bytes.get(end..)?.split_first_chunk()?;
        let (salt, references) = (Salt(u64::from_be_bytes(*salt)), references(rest)?);
        Some(RecordBuf { body, salt, references, ..record.clone() })
    };
    let last = bytes.len() - SALT;
    let ends = (0..=last).rev().step_by(REFERENCE).chain([choices.below(last)]);
    let events = ends.filter_map(|end| read(BodyBuf::Content(bytes[..end].into()), end));
    let tick = bytes.first_chunk::<16>().and_then(|start| {
        let [chain, time] = [0, 1].map(|index| start.as_chunks::<8>().0[index]);
        let (chain, timestamp) = (u64::from_be_bytes(chain), Timestamp(i64::from_be_bytes(time)));
        read(BodyBuf::Tick(Tick { chain, timestamp }), start.len())
    });
    events.chain(tick).collect()
}

/// Clock events that lead away from `start`, link by link, and end at one of the node's.
fn walk(
    start: &RecordBuf,
    ticks: &[&RecordBuf],
    is_next: impl Fn(&RecordBuf, &RecordBuf) -> bool,
    (node, choices): (NodeId, &mut Choices),
) -> Vec<RecordBuf> {
    let mut path: Vec<RecordBuf> = Vec::new();
    while path.len() < LONGEST_BOUND {
        let from = path.last().unwrap_or(start);
        let options: Vec<_> = ticks.iter().filter(|tick| is_next(from, tick)).collect();
        let Some(&&&next) = choices.pick(&options).as_ref() else { break };
        path.push(next.clone());
        if next.creator == node && choices.below(3) > 0 {
            break;
        }
    }
    path
}

/// Plays the forger with these choices.
pub fn forge(choices: &[u8], victim: Victim) -> Haul {
    let (choices, identity) = (&mut Choices(choices), Identity::signed(&[9; 32]));
    let (node, made) = (identity.id, play(choices, victim, &identity));
    let all: Vec<_> = made.iter().flat_map(|made| readings(&made.record, choices)).collect();
    let (ticks, events): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.tick().is_some());
    let (keys, cache, mut haul) = (Keys::default(), Cache::default(), Haul::default());
    let links = |later: &RecordBuf, earlier: &RecordBuf| later.references.contains(&earlier.name());
    for event in events.iter().filter(|event| ticks.iter().any(|tick| links(event, tick))) {
        for _ in 0..ATTEMPTS {
            let mut lower = walk(event, &ticks, links, (node, choices));
            let mut upper = walk(event, &ticks, |from, to| links(to, from), (node, choices));
            lower.reverse();
            match choices.below(16) {
                1 => upper.reverse(),
                2 => std::mem::swap(&mut lower, &mut upper),
                3 => upper.extend(choices.pick(&ticks).map(|tick| (*tick).clone())),
                _ => {}
            }
            let chain = ChainBuf { event: (*event).clone(), lower, upper };
            let file = ProofBuf::bounds(node, chain).encode();
            let outcome = loti_proof::prove(&file, &[node], None);
            let verdict = Verifier::new(&keys, &cache).proof(&file).verdict;
            assert_eq!(outcome.is_ok(), verdict == Verdict::Valid, "{outcome:?}");
            haul.doubted += usize::from(matches!(outcome, Err(Refusal::Faulty(Fault::Trace(_)))));
            let Ok(Claim::Dates(dates)) = outcome.as_ref().map(|proven| proven.claim()) else {
                continue;
            };
            let bounds = dates[0].bounds;
            let truth = made.iter().find(|made| made.record.hash == event.hash).unwrap();
            if event.creator == node && truth.record.body != event.body {
                haul.lies.push(format!("the node never published {:?}", event.body));
            } else if !(bounds.lower..=bounds.upper).contains(&truth.time) {
                haul.lies.push(format!("{} is not within {bounds:?}", truth.time));
            } else {
                haul.true_proofs += 1;
            }
        }
    }
    haul
}
