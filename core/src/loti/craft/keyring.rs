//! The keys with which records are signed anew.

use std::sync::LazyLock;

use crate::base::ids::NodeId;
use crate::base::json::Sealer;
use crate::loti::identity::Identity;

/// The private keys at hand: the keys that the user gave, and the sample keys.
#[derive(Clone, Debug, Default)]
pub struct Keyring(pub Vec<Identity>);

impl Keyring {
    /// A sealer that completes JSON with these keys.
    pub fn sealer(&self, rehash: bool) -> Sealer {
        Sealer { keys: self.0.iter().filter_map(|identity| identity.key.clone()).collect(), rehash }
    }

    /// The identity that can sign as this node.
    pub fn find(&self, node: NodeId) -> Option<&Identity> {
        static ALL_SAMPLES: LazyLock<Vec<Identity>> =
            LazyLock::new(|| (0..Identity::SAMPLES).map(Identity::sample).collect());
        let is_it = |identity: &&Identity| identity.id == node;
        self.0.iter().find(is_it).or_else(|| ALL_SAMPLES.iter().find(is_it))
    }
}
