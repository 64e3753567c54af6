//! Gives a broker every kind of definition, and the singleton tasks that they ask for.

use std::sync::Arc;

use crate::Result;
use crate::broker::{
    Broker, Caller, Config, Defined, NamedShapes, NamedSubscriptions, Precondition, Rules, Subscription,
    SubscriptionDefinition,
};
use crate::push::{self, Pushes, Target};
use crate::sources::Sources;
use crate::sources::mirror::{MirrorDefinition, Mirrors};
use crate::training::{Retraining, TrainedModels, Trainings};

/// A broker whose tasks wait for [`supervise`].
pub(crate) async fn open(config: Config) -> Result<Broker> {
    Broker::open(config, &[&NamedSubscriptions, &NamedShapes, &Mirrors, &Sources, &TrainedModels, &Rules]).await
}

/// `base` is the public URL, if the broker has one.
pub(super) async fn supervise(broker: &Broker, base: Option<String>, trainings: Arc<Trainings>) -> Result<()> {
    let retraining = Arc::new(Retraining { broker: broker.downgrade().into(), trainings });
    broker
        .supervise(vec![
            Arc::new(Mirrors),
            Arc::new(Sources),
            retraining,
            Arc::new(Pushes { broker: broker.downgrade(), base }),
        ])
        .await
}

/// Gives a definition's push the form that is stored, and fails if it could not work.
pub(super) async fn settle_push(
    broker: &Broker,
    caller: &Caller,
    definition: &mut SubscriptionDefinition,
) -> Result<()> {
    if let Some(given) = definition.extra.shift_remove(push::MEMBER).filter(|given| !given.is_null()) {
        definition.extra.insert(push::MEMBER.into(), Target::normalize(given)?);
    }
    Target::check(broker, caller, definition).await
}

impl Broker {
    /// Recovers the data folder, or catches up with the cluster, and takes up its pushes, mirrors, sources and models. Needs a tokio runtime.
    pub async fn start(config: Config) -> Result<Self> {
        let broker = open(config).await?;
        supervise(&broker, None, Arc::default()).await.map(|()| broker)
    }

    /// Makes or changes a named subscription. It resolves once that is durable, and the feed has the first result or has
    /// paused. Another query under a name needs [`Precondition::IfMatch`], and arrives as one ordinary notification.
    pub async fn define(
        &self,
        caller: &Caller,
        name: &str,
        mut definition: SubscriptionDefinition,
        precondition: Precondition,
    ) -> Result<(Arc<Subscription>, Defined)> {
        settle_push(self, caller, &mut definition).await?;
        let defined = self.put::<NamedSubscriptions>(caller, name, definition, precondition).await?;
        Ok((self.subscription(&Caller::trusted(), name)?, defined))
    }

    /// Makes or changes a mirror, durably. For the same stream and graph it keeps its place, and tries again at once.
    pub async fn define_mirror(&self, caller: &Caller, name: &str, definition: MirrorDefinition) -> Result<Defined> {
        self.put::<Mirrors>(caller, name, definition, Precondition::None).await
    }

    /// Stops and forgets a mirror. Its graph stays as it is.
    pub async fn undefine_mirror(&self, caller: &Caller, name: &str) -> Result<()> {
        self.delete::<Mirrors>(caller, name, Precondition::None).await
    }
}
