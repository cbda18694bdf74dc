//! The part of a tree that other packets add.

use super::{Context, Sequel, Trail};
use crate::base::fields::{Field, Value};
use crate::base::ids::Names;
use crate::base::tree::{Role, Tree};
use crate::loti::fields as f;

pub(super) fn add_context(tree: &mut Tree, context: &Context, names: &Names) {
    let (no_trail, no_sequel) = (Trail::default(), Sequel::default());
    let trail = context.trail.as_deref().unwrap_or(&no_trail);
    let (query, sequel) = (context.query, context.sequel.as_deref().unwrap_or(&no_sequel));
    if let Some(name) = context.receiver_name(names) {
        tree.add(Role::Hidden, &f::RECEIVER_NAME, 0..0, name.clone());
        tree.add(Role::Hidden, &f::END_NAME, 0..0, name);
    }
    let text = |text: &str| Value::Text(text.into());
    let values: [(&'static Field, Option<Value>); _] = [
        (&f::DISCOVERY, query.discovery.map(Value::from)),
        (&f::BEGAN_IN, trail.began_in.map(Value::from)),
        (&f::RESEND_OF, trail.resend_of.map(Value::from)),
        (&f::PREVIOUS_HOP_IN, trail.previous_hop_in.map(Value::from)),
        (&f::NEXT_HOP_IN, sequel.next_hop_in.map(Value::from)),
        (&f::REQUEST_IN, query.request_in.map(Value::from)),
        (&f::RESPONSE_IN, sequel.response_in.map(Value::from)),
        (&f::OUTCOME, sequel.ending.map(|it| text(it.outcome))),
        (&f::CAUSE, sequel.ending.and_then(|it| it.cause.map(text))),
        (&f::STOPPED_IN, sequel.stopped_in.map(Value::from)),
        (&f::RESPONSE_TIME, query.response_time.map(Value::from)),
        (&f::DISCOVERY_TIME, sequel.ending.map_or(trail.waited, |it| it.waited).map(Value::from)),
        (&f::TICK_INTERVAL, trail.tick_interval.map(Value::from)),
        (&f::ECHOES, trail.echoes.map(Value::from)),
    ];
    for (field, value) in values.into_iter().filter_map(|(field, value)| Some((field, value?))) {
        tree.derive(field, value);
    }
    for &(cause, began_in) in &sequel.incidents {
        tree.derive(&f::INCIDENT, text(cause.name()));
        tree.enter();
        if let Some(frame) = began_in {
            tree.derive(&f::INCIDENT_BEGAN_IN, frame);
        }
        tree.leave();
    }
}
