//! The originator's side: it asks, asks again, and judges the answers.

use loti_proof::Refusal;

use super::errors::{QueryError, Stuck, Trouble};
use super::extend::{Finest, enclose};
use super::query::{Query, QueryId, Question, Sought};
use super::{Flood, Node, Output, Routing};
use crate::base::limits;
use crate::loti::proof::{ProofBuf, ProofKind};
use crate::loti::verify::Verifier;
use crate::loti::wire::layout::SIGNATURE;
use crate::loti::wire::{
    ChainBuf, MessageBuf, NodeId, PublicKey, RecordBuf, ReferenceBuf, RequestBuf, TimeRange,
    Timestamp,
};

impl Node {
    /// Starts a query. Its outcome comes as [`Output::Answered`].
    pub fn ask(&mut self, now: Timestamp, question: Question, range: TimeRange) -> QueryId {
        self.ask_on(now, question, range, self.id())
    }

    /// Like [`Self::ask`], for a proof on `clock`. A neighbor's clock serves for this node's own events.
    pub fn ask_on(
        &mut self,
        now: Timestamp,
        question: Question,
        range: TimeRange,
        clock: NodeId,
    ) -> QueryId {
        let witness = Some(clock).filter(|it| *it != self.id());
        self.last_query += 1;
        let id = QueryId(self.last_query);
        let (kind, events) = match question {
            Question::Bounds(event) => (ProofKind::Bounds, vec![event]),
            Question::Chain(event) => (ProofKind::Chain, vec![event]),
            Question::Order(first, second) => (ProofKind::Order, vec![first, second]),
        };
        let is_unknown =
            |event: &&ReferenceBuf| event.creator == self.id() && self.own_event(event).is_none();
        let refusal = match events.iter().find(is_unknown) {
            Some(event) => Some(QueryError::NoEvent(event.hash.clone())),
            None if let Some(refusal) = witness.and_then(|it| self.cannot_ask(it, &events)) => {
                Some(refusal)
            }
            None => (self.queries.len() >= limits::QUERIES.most)
                .then_some(QueryError::Limit(limits::QUERIES)),
        };
        if let Some(refusal) = refusal {
            self.outputs.push_back(Output::Answered(id, Err(refusal)));
            return id;
        }
        let sought = |event| Sought {
            event,
            chain: None,
            requests: 0,
            floods: 0,
            asked: Vec::new(),
            trouble: None,
        };
        let sought = events.into_iter().map(sought).collect();
        let pause = self.config.first_resend();
        self.pursue(
            now,
            id,
            Query { kind, range, witness, sought, began: now, next_try: now, pause },
        );
        id
    }

    /// Why no wait would bring a proof of these events on the clock of `witness`.
    fn cannot_ask(&self, witness: NodeId, events: &[ReferenceBuf]) -> Option<QueryError> {
        if !self.neighbors.contains_key(&witness) {
            return Some(QueryError::NoNeighbor(witness));
        }
        events.iter().find_map(|name| {
            match self.own_event(name).map(|it| self.links(it, witness)) {
                None => Some(QueryError::NotOwn),
                Some(Err(Stuck::NoLinkBefore(_))) => Some(QueryError::BeforeLink(witness)),
                Some(_) => None,
            }
        })
    }

    /// Whether this node's clock links its event with that of `witness`, on both sides.
    fn links(&self, event: RecordBuf, witness: NodeId) -> Result<(), Stuck> {
        let mut chain = ChainBuf { event, lower: Vec::new(), upper: Vec::new() };
        enclose(&self.history, self.id(), &mut chain, Some(witness), Finest::default())
    }

    /// The neighbor passes the request back, and adds its clock to this node's answer.
    fn ask_witness(
        &mut self,
        witness: NodeId,
        event: RecordBuf,
        sought: &mut Sought,
        range: TimeRange,
    ) {
        if let Err(stuck) = self.links(event, witness) {
            sought.trouble = Some(Trouble::Stuck(stuck));
            return;
        }
        sought.trouble.take_if(|it| matches!(it, Trouble::Stuck(_)));
        let (originator, event) = (self.id(), sought.event.clone());
        let request = RequestBuf { originator, event, range, hop_limit: 0, path: vec![originator] };
        // The neighbor may have been removed since, and then the query expires.
        let _ = self.send(witness, MessageBuf::Request(request));
        sought.requests += 1;
    }

    pub(super) fn retry_queries(&mut self, now: Timestamp) {
        // The second case is a system clock that was set back.
        let is_due = |_: &QueryId, query: &mut Query| query.next_try <= now || query.began > now;
        for (id, query) in self.queries.extract_if(.., is_due).collect::<Vec<_>>() {
            if (0..self.config.expiry).contains(&now.since(query.began)) {
                self.pursue(now, id, query);
            } else {
                let reason = self.explain_failure(&query);
                self.outputs.push_back(Output::Answered(id, Err(reason)));
            }
        }
    }

    fn pursue(&mut self, now: Timestamp, id: QueryId, mut query: Query) {
        for sought in query.sought.iter_mut().filter(|sought| sought.chain.is_none()) {
            match self.own_event(&sought.event) {
                Some(event) if let Some(witness) = query.witness => {
                    self.ask_witness(witness, event, sought, query.range)
                }
                Some(event) => {
                    self.consider(sought, ChainBuf { event, lower: Vec::new(), upper: Vec::new() })
                }
                None => self.request(now, now.since(query.began), sought, query.range),
            }
        }
        query.next_try = now.plus(query.pause).min(query.began.plus(self.config.expiry));
        query.pause = (query.pause + query.pause / 4).min(self.config.longest_resend());
        self.settle(id, query);
    }

    fn request(&mut self, now: Timestamp, age: i64, sought: &mut Sought, range: TimeRange) {
        let hop_limit =
            if let Routing::Flood(flood) = self.config.routing { flood.hop_limit } else { 0 };
        let mut request = RequestBuf {
            originator: self.id(),
            event: sought.event.clone(),
            range,
            hop_limit,
            path: vec![self.id()],
        };
        let mut hops = self.next_hops(now, &request);
        let is_due = |due: &i64| age >= *due || (hops.is_empty() && sought.floods == 0);
        if self.config.routing == Routing::Auto
            && self.config.floods().get(sought.floods).is_some_and(is_due)
        {
            // Relays tell the two floods apart by their hop limits.
            request.hop_limit = Flood::AUTO.hop_limit + sought.floods as u64;
            hops = self.next_hops(now, &request);
            sought.floods += usize::from(!hops.is_empty());
        }
        for neighbor in &hops {
            // Every next hop is a neighbor.
            let _ = self.send(*neighbor, MessageBuf::Request(request.clone()));
        }
        if !hops.is_empty() {
            sought.asked = hops;
            sought.requests += 1;
        }
    }

    pub(super) fn seeks(&self, event: &ReferenceBuf) -> bool {
        let mut sought = self.queries.values().flat_map(|query| &query.sought);
        sought.any(|it| it.chain.is_none() && it.event == *event)
    }

    /// Takes a response to this node's own query. A bad response is noted, and the query goes on.
    pub(super) fn take_answer(&mut self, sender: NodeId, chain: &ChainBuf) {
        let event = chain.event.name();
        let wants = |sought: &Sought| sought.chain.is_none() && sought.event == event;
        let waits = |_: &QueryId, query: &mut Query| {
            query.witness.is_none_or(|it| it == sender) && query.sought.iter().any(wants)
        };
        for (id, mut query) in self.queries.extract_if(.., waits).collect::<Vec<_>>() {
            for sought in query.sought.iter_mut().filter(|sought| wants(sought)) {
                match query.witness.map(|clock| self.judge(chain, clock)) {
                    None => self.consider(sought, chain.clone()),
                    Some(Ok(())) => sought.chain = Some(chain.clone()),
                    Some(Err(trouble)) => sought.trouble = Some(trouble),
                }
            }
            self.settle(id, query);
        }
    }

    fn consider(&self, sought: &mut Sought, mut chain: ChainBuf) {
        let enclosed = enclose(&self.history, self.id(), &mut chain, None, Finest::default())
            .map_err(Trouble::Stuck);
        match enclosed.and_then(|()| self.judge(&chain, self.id())) {
            Ok(()) => sought.chain = Some(chain),
            Err(trouble) => sought.trouble = Some(trouble),
        }
    }

    fn judge(&self, chain: &ChainBuf, clock: NodeId) -> Result<(), Trouble> {
        let signed = self.identity.public_key().is_some();
        let mut chain = chain.clone();
        for key in chain.records().filter_map(|it| it.signature.get(SIGNATURE..)?.try_into().ok()) {
            self.keys.add(PublicKey(key));
        }
        for record in chain.records_mut() {
            match record.signature.len() {
                // An unsigned node checks no signature.
                _ if !signed => record.signature.clear(),
                SIGNATURE => record
                    .signature
                    .extend(self.keys.get(record.creator, 0).iter().flat_map(|it| it.0)),
                _ => {}
            }
        }
        let file = ProofBuf::bounds(clock, chain).encode();
        match loti_proof::prove(&file, &[clock], None) {
            Ok(_) => Ok(()),
            Err(Refusal::Unsigned(_)) => (!signed).then_some(()).ok_or(Trouble::Unsigned),
            Err(refusal) => Err(Trouble::Unsound(Verifier::explain(&file, &refusal))),
        }
    }

    /// Ends the query if it has all its chains, and otherwise keeps it.
    fn settle(&mut self, id: QueryId, query: Query) {
        if query.sought.iter().any(|sought| sought.chain.is_none()) {
            self.queries.insert(id, query);
            return;
        }
        let mut chains = query.sought.into_iter().filter_map(|sought| sought.chain);
        let Some(first) = chains.next() else { return };
        let order_with = |second: &ChainBuf| Some(first.bounds()?.order(&second.bounds()?) as i8);
        let second = chains
            .next()
            .map(|second| (order_with(&second).unwrap_or(0), second))
            .map(|(order, chain)| (chain, order));
        let proof = ProofBuf {
            kind: query.kind,
            second,
            ..ProofBuf::bounds(query.witness.unwrap_or(self.id()), first)
        };
        self.outputs.push_back(Output::Answered(id, Ok(Box::new(proof))));
    }

    fn explain_failure(&self, query: &Query) -> QueryError {
        let trouble = |sought: &Sought| match (&sought.trouble, sought.asked.clone()) {
            (Some(trouble), _) => trouble.clone(),
            _ if let Some(witness) = query.witness => Trouble::SilentWitness(witness),
            (None, asked) if asked.is_empty() => match self.config.routing {
                Routing::Static => Trouble::NoRoute(sought.event.creator),
                Routing::Flood(_) => Trouble::Unlinked,
                Routing::Auto => Trouble::NoWay(sought.event.creator),
            },
            (None, asked) if asked.iter().all(|node| !self.has_heard(*node)) => {
                Trouble::Unheard(asked)
            }
            (None, asked) => {
                Trouble::Silence { requests: sought.requests, asked, waited: self.config.expiry }
            }
        };
        let unproven = query.sought.iter().filter(|sought| sought.chain.is_none());
        QueryError::Expired(unproven.map(|it| (it.event.hash.clone(), trouble(it))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;
    use crate::loti::identity::Identity;
    use crate::loti::node::{Config, History};
    use crate::loti::testing::*;
    use crate::loti::wire::{DatagramBuf, NotificationBuf, ResponseBuf};

    /// What the node makes of its neighbor's answer for an event with this content.
    fn outcome(content: &[u8]) -> Result<(), QueryError> {
        let neighbor = Author::new(1);
        let address = ([127, 0, 0, 2], 7000).into();
        let history = History::default();
        let random = Random::from_seed(1);
        let mut node =
            Node::new(Identity::sample(0), Config::DEFAULT, history, random, Default::default());
        node.add_neighbor(neighbor.id(), address).unwrap();
        node.wake(second(1));
        let lower = neighbor.tick(0, 1, &[node.history().tip(0).unwrap()]);
        let chain = neighbor.proof_after(&lower, content, 2);
        let hear = |node: &mut Node, message| {
            node.receive(second(2), address, &DatagramBuf::new(neighbor.id(), message).encode())
        };
        let last_hash = chain.upper[0].hash.clone();
        let neighbor_hash = Default::default();
        hear(
            &mut node,
            MessageBuf::Notification(NotificationBuf { chain: 0, last_hash, neighbor_hash }),
        );
        node.wake(second(2));
        node.ask(second(2), Question::Bounds(chain.event.name()), TimeRange::ANY);
        let response = ResponseBuf { originator: node.id(), chain, path: Vec::new() };
        hear(&mut node, MessageBuf::Response(response));
        node.wake(second(60));
        let answer = |output| if let Output::Answered(_, it) = output { Some(it) } else { None };
        std::iter::from_fn(|| node.poll()).find_map(answer).unwrap().map(drop)
    }

    #[test]
    fn a_doubtful_answer_is_no_proof() {
        assert_eq!(outcome(b"sixteen letters!"), Ok(()));
        assert!(outcome(&[0; 16]).unwrap_err().to_string().contains("ambiguous-kind"));
    }
}
