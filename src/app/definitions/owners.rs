//! What ties a named subscription or a mirror to its owner, whose rights it follows. A subscription also counts against
//! the owner's limit.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::app::App;
use crate::auth::{Auth, Gate, Identity, Permit, Principal, Rule};
use crate::broker::{
    Broker, Caller, Defined, Kind, NamedSubscriptions, Precondition, Subscription, SubscriptionDefinition,
};
use crate::work::to_the_end;
use crate::{Result, json};

/// For each user of an outside issuer, the rules that the token of their last PUT matched. No token is kept.
const RULES: &str = "rules/";

#[derive(Default)]
pub(in crate::app) struct Owners {
    /// By the name of the subscription.
    places: Mutex<HashMap<String, Permit>>,
}

/// Takes up the subscriptions that the broker has started with.
pub(in crate::app) async fn adopt(app: &App) -> Result<()> {
    for subscription in app.broker.subscriptions(&Caller::trusted()).iter().filter(|it| it.epoch().is_some()) {
        count(app, subscription.id());
    }
    reauthorize(app).await
}

/// Applies each change to the list of clients, and each that another node makes to a subscription.
pub(in crate::app) fn follow(app: Arc<App>) -> impl Future<Output = ()> {
    let (clients, subscriptions) = (app.gate.auth.as_ref().map(Auth::changes), NamedSubscriptions::key(""));
    let mut keys = app.broker.metadata().watch(&[&subscriptions, RULES]);
    async move {
        let of_clients = async {
            let Some(mut changes) = clients else { return };
            while changes.changed().await.is_ok() {
                apply_rights(&app).await;
            }
        };
        let of_nodes = async {
            while let Some(key) = keys.recv().await {
                let name = key.strip_prefix(&subscriptions);
                name.into_iter().for_each(|name| count(&app, name));
                app.gate.sharing.send_replace(());
                if name.is_none_or(|name| find(&app, name).is_some_and(|it| needs_review(&app, &it))) {
                    apply_rights(&app).await;
                }
            }
        };
        tokio::join!(of_clients, of_nodes);
    }
}

/// Counts a subscription that no request to this process has made.
fn count(app: &App, name: &str) {
    let is_counted = app.owners.places.lock().contains_key(name);
    // The address that one without an owner came from is not kept. Those past a lowered limit go on uncounted.
    let principal =
        find(app, name).filter(|_| !is_counted).map(|it| Principal::of(it.caller(), Ipv4Addr::LOCALHOST.into()));
    settle(app, name, principal.and_then(|principal| app.gate.subscriptions.take(principal).ok()));
}

/// Whether its owner's rights may not be those that it runs with.
fn needs_review(app: &App, subscription: &Subscription) -> bool {
    let owner = subscription.caller();
    current(&app.gate, &app.broker, owner).is_none_or(|it| !it.reads_as(owner))
        || subscription.paused_because().is_some()
}

pub(super) async fn define(
    app: &App,
    caller: &Caller,
    from: IpAddr,
    name: &str,
    definition: SubscriptionDefinition,
    precondition: Precondition,
) -> Result<Defined> {
    let place = match app.gate.subscriptions.take(Principal::of(caller, from)) {
        Err(refusal) if find(app, name).is_none() => return Err(refusal),
        place => place.ok(),
    };
    let defined = app.broker.put::<NamedSubscriptions>(caller, name, definition, precondition).await?;
    let subscription = app.broker.subscription(&Caller::trusted(), name)?;
    settle(app, name, place.filter(|_| subscription.caller().owner() == caller.owner()));
    if defined == Defined::Changed {
        app.gate.sharing.send_replace(());
    }
    // The owner's rights may have changed since the request was let in.
    if needs_review(app, &subscription) {
        reauthorize(app).await?;
    }
    Ok(defined)
}

pub(super) async fn undefine(app: &App, caller: &Caller, name: &str, precondition: Precondition) -> Result<()> {
    app.broker.undefine(caller, name, precondition).await.map(|()| settle(app, name, None))
}

/// Without the grants of removed clients, which would go to the new holders of their names if it were sent back.
pub(in crate::app) fn definition(app: &App, subscription: &Subscription) -> Option<SubscriptionDefinition> {
    let mut definition = subscription.definition()?;
    definition.grant.retain(|grant| !app.gate.auth.as_ref().is_some_and(|auth| auth.has_lapsed(grant)));
    Some(definition)
}

/// Gives what an outside user owns the rights of the token that they have now shown.
pub(super) async fn review(app: &Arc<App>, identity: &Identity) -> Result<()> {
    let (Some(auth), Some(owner)) = (&app.gate.auth, identity.caller().owner()) else { return Ok(()) };
    let Some(rules) = auth.rules_met_by(identity).filter(|rules| *rules != stored_rules(&app.broker, owner)) else {
        return Ok(());
    };
    let (app, entry) = (Arc::clone(app), ([RULES, owner].concat(), Some(json::encode(&rules)?)));
    to_the_end(async move {
        app.broker.write_all(&Caller::trusted(), Vec::new(), vec![entry]).await?;
        reauthorize(&app).await
    })
    .await
}

fn find(app: &App, name: &str) -> Option<Arc<Subscription>> {
    app.broker.subscription(&Caller::trusted(), name).ok()
}

/// Goes by what the broker has now, since changes to one name may finish in any order.
fn settle(app: &App, name: &str, place: Option<Permit>) {
    let mut places = app.owners.places.lock();
    match find(app, name) {
        Some(_) => places.extend(place.map(|place| (name.into(), place))),
        None => drop(places.remove(name)),
    }
}

/// Gives all named subscriptions their owners' rights of now.
async fn apply_rights(app: &App) {
    if let Err(error) = reauthorize(app).await {
        tracing::error!(%error, "named subscriptions could not be given their owners' new rights");
    }
}

async fn reauthorize(app: &App) -> Result<()> {
    // The broker keeps the closure, and the gate may keep the broker.
    let (gate, broker) = (Arc::downgrade(&app.gate), app.broker.downgrade());
    let applied = app.broker.reauthorize(move |owner| match (gate.upgrade(), broker.upgrade()) {
        (Some(gate), Ok(broker)) => current(&gate, &broker, owner),
        _ => Some(owner.clone()),
    });
    let applied = applied.await;
    app.gate.sharing.send_replace(());
    applied
}

/// An owner with its rights of now, unless it has been removed.
fn current(gate: &Gate, broker: &Broker, owner: &Caller) -> Option<Caller> {
    match (&gate.auth, owner.owner()) {
        (Some(auth), Some(name)) => auth.owner(name, || stored_rules(broker, name)),
        _ => Some(owner.clone()),
    }
}

fn stored_rules(broker: &Broker, owner: &str) -> Vec<Rule> {
    broker.metadata().read(&[RULES, owner].concat()).ok().flatten().unwrap_or_default()
}
