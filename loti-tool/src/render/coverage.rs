//! How much of a network the inputs show, for the commands that judge its health.

use loti_core::inspect::Inspected;
use loti_core::traffic::Condition;
use loti_core::wire::Timestamp;

use crate::read::Reading;

#[derive(Default)]
pub struct Coverage {
    /// The times of the first and the last datagram.
    pub span: Option<[Timestamp; 2]>,
    /// Datagrams that the capture, and not the network, cut short.
    pub cut: u64,
}

impl Coverage {
    pub fn see(&mut self, inspected: &Inspected) {
        if let Some(time) =
            inspected.dissection.loti().and_then(|it| it.context.placement.steady_time)
        {
            let [first, last] = self.span.get_or_insert([time; 2]);
            (*first, *last) = (time.min(*first), time.max(*last));
        }
        self.cut +=
            u64::from(inspected.packet.shortfall.is_some_and(|it| it.loss.is_the_captures()));
    }

    pub fn condition(&self, open: usize, reading: &Reading) -> Condition {
        let mut scope = reading.scope();
        scope.doubts.extend(
            self.span
                .is_none()
                .then(|| "no datagram was selected".into())
                .filter(|_| scope.nodes > 0),
        );
        scope.condition(open, self.cut == 0 && reading.is_whole())
    }
}
