//! Definitions, their owners and their tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::broker::definitions::Action;
use crate::broker::leader::Command;
use crate::broker::{
    Broker, Caller, Defined, Description, DryRun, Kind, NamedSubscriptions, Precondition, Task, TaskStatus,
};
use crate::{Error, Result};

impl Broker {
    /// Makes or changes one, and resolves once it is durable and in force.
    pub(crate) async fn put<K: Kind>(
        &self,
        caller: &Caller,
        name: &str,
        definition: K::Definition,
        precondition: Precondition,
    ) -> Result<Defined> {
        let definition = serde_json::to_value(definition).map_err(|error| Error::Internal(error.to_string()))?;
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Put(name.into(), definition, precondition))).await
    }

    pub(crate) async fn delete<K: Kind>(&self, caller: &Caller, name: &str, precondition: Precondition) -> Result<()> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Delete(name.into(), precondition))).await
    }

    /// One, or all that the caller may manage, by name.
    pub(crate) async fn describe<K: Kind>(
        &self,
        caller: &Caller,
        name: Option<&str>,
    ) -> Result<BTreeMap<String, Description>> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Describe(name.map(Into::into)))).await
    }

    /// What a PUT would do, or without a definition a DELETE.
    pub(crate) async fn dry_run<K: Kind>(
        &self,
        caller: &Caller,
        name: &str,
        definition: Option<K::Definition>,
        precondition: Precondition,
    ) -> Result<DryRun<K::Definition>> {
        let action = Action::DryRun(name.into(), definition.map(|it| serde_json::json!(it)), precondition);
        self.ask(caller, Command::Definition(K::NOUN.into(), action)).await
    }

    /// Has a definition's task do its work now, and gives its report.
    pub(crate) async fn run<K: Kind>(&self, caller: &Caller, name: &str) -> Result<serde_json::Value> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Run(name.into()))).await
    }

    /// An owner with its rights of now, unless it has been removed.
    pub(crate) fn current(&self, owner: &Caller) -> Option<Caller> {
        self.0.registry.current(owner)
    }

    /// Deletes a named subscription and its feed.
    pub async fn undefine(&self, caller: &Caller, name: &str, precondition: Precondition) -> Result<()> {
        self.delete::<NamedSubscriptions>(caller, name, precondition).await
    }

    /// From now on `current` gives each owner of a definition its rights, or none if it is gone. Call it again whenever those
    /// change. Rows that a named subscription may no longer read are removed by an ordinary notification.
    pub async fn reauthorize(&self, current: impl Fn(&Caller) -> Option<Caller> + Send + Sync + 'static) -> Result<()> {
        *self.0.registry.owners.write() = Some(Arc::new(current));
        match self.0.topology.leader() {
            Some(leader) => leader.catalog.reauthorize().await,
            None => Ok(()),
        }
    }

    /// Runs these singleton tasks whenever this broker leads, in place of any that it had.
    pub(crate) async fn supervise(&self, tasks: Vec<Arc<dyn Task>>) -> Result<()> {
        *self.0.registry.tasks.lock() = Some(tasks);
        match self.0.topology.leader() {
            Some(leader) => leader.supervise().await,
            None => Ok(()),
        }
    }

    /// Lets the singleton tasks finish what they have begun, and ends them.
    pub(crate) async fn stop_tasks(&self) {
        self.0.registry.tasks.lock().take();
        if let Some(leader) = self.0.topology.leader() {
            leader.catalog.supervisor.stop().await;
        }
    }

    /// Those of one kind that run in this process, by name.
    pub(crate) fn tasks<K: Kind>(&self) -> Vec<(String, Arc<dyn TaskStatus>)> {
        self.0.topology.leader().map(|leader| leader.catalog.supervisor.statuses::<K>()).unwrap_or_default()
    }
}
