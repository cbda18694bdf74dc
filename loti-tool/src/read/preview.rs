//! A first, silent reading of stored inputs, to learn what later packets tell about earlier packets.

use anyhow::Result;
use loti_core::inspect::{Conclusion, Hindsight, Inspected};
use loti_core::traffic::Discovery;

use super::input::Input;
use super::pipeline::{Consumer, Pipeline, Reading};
use super::select::Selectors;
use crate::output::{self, Out};

impl Consumer for Selectors {
    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        self.learn(inspected);
        Ok(())
    }
}

impl Consumer for Hindsight {
    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        self.note(inspected);
        self.incidents.note_packet(inspected);
        Ok(())
    }

    fn conclusion(&mut self, conclusion: &Conclusion) {
        self.incidents.note_conclusion(conclusion);
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.note_ending(discovery);
    }
}

impl Pipeline {
    /// Whether every input gives the same again at a second reading.
    pub fn can_be_read_twice(&self) -> bool {
        self.inputs.iter().all(|it| it.is_stored() || matches!(it, Input::Given(_)))
    }

    /// Does what the selectors need before the inputs are read. From a pipe, they learn as they go.
    pub fn prepared(mut self) -> Result<Self> {
        if !self.selectors.discoveries.is_empty() {
            self.split_joined();
        }
        if self.selectors.need_speakers() && self.can_be_read_twice() {
            let mut selectors = std::mem::take(&mut self.selectors);
            self.preview(&mut selectors, false)?.free();
            self.selectors = selectors;
        }
        Ok(self)
    }

    /// `consumer` gets all packets, whatever the selectors say. Without `analyses`, they are only parsed.
    fn preview(&self, consumer: &mut impl Consumer, analyses: bool) -> Result<Reading> {
        let mut all = Self { selectors: Selectors::default(), ..self.clone() };
        all.settings.checks &= analyses;
        all.settings.analyses &= analyses;
        all.settings.incidents = true;
        output::quietly(|| all.run(consumer, &mut Out::new()))
    }

    /// What later packets add to earlier ones, as Wireshark's second pass shows it.
    pub fn hindsight(&self) -> Result<Hindsight> {
        let mut hindsight = Hindsight::default();
        let reading = self.preview(&mut hindsight, true)?;
        reading.health().into_iter().for_each(|health| hindsight.settle(health));
        reading.free();
        Ok(hindsight)
    }
}
