//! From the URL that a mirror was given to a stream of LDES 1.0 and the root of its pages.

use url::Url;

use super::shape::Shapes;
use super::{Tree, page_url};
use crate::formats::ldes::vocabulary::{ldes, tree, tw};
use crate::rdf::Term;
use crate::sources::mirror::message::{Message, distinct, only};
use crate::sources::mirror::page::Document;
use crate::sources::mirror::source::{Answer, Fault, Source};
use crate::sources::mirror::stream::Stream;

pub(in crate::sources::mirror) struct View {
    pub stream: Stream,
    pub(super) shapes: Shapes,
    /// `None` if the mirror's own URL is the root.
    pub(super) root: Option<Url>,
}

impl Document {
    pub(in crate::sources::mirror) fn is_of_version_1(&self) -> bool {
        !self.is_log && !self.pointers.is_empty()
    }

    /// If this is the root of a broker's 1.0 view, that of its 2.0 view, which has the same members and says more.
    pub(in crate::sources::mirror) fn other_view(&self) -> Option<Url> {
        let (root, (stream, _)) = (self.messages.first()?, self.pointers(tree::VIEW).next()?);
        let subscription = root.value(stream, tw::EPOCH).and(root.value(stream, tw::SUBSCRIPTION))?;
        Url::parse(&format!("{}/ldes", subscription.text())).ok()
    }

    /// The stream that it is about, and that stream's root unless it is this page.
    fn stream(&self, message: &Message) -> Result<(Term, Option<Url>), String> {
        let views: Vec<_> = self.pointers(tree::VIEW).collect();
        if let Some((stream, _)) = views.iter().find(|(_, view)| self.is_called(view)) {
            return Ok(((*stream).clone(), None));
        }
        let holders = distinct(self.pointers(tree::MEMBER).map(|(stream, _)| stream));
        let candidates = [
            views.iter().map(|&(stream, _)| stream).filter(|stream| self.is_called(stream)).collect(),
            views.iter().map(|&(stream, _)| stream).collect(),
            holders,
            message.instances(ldes::EVENT_STREAM.iri).collect(),
        ];
        let stream = only(candidates.into_iter().find(|it| !it.is_empty()).unwrap_or_default(), "stream in it")?;
        let view = views.iter().find(|(of, _)| *of == stream).map(|(_, view)| page_url(view)).transpose()?;
        Ok((stream.clone(), view))
    }
}

impl Tree {
    /// Learns what the stream is from its entry, and from the root that this leads to. Gives that root, if it was fetched.
    pub(super) fn describe(source: &Source, entry: &Document) -> Result<(View, Option<Answer>), Fault> {
        let invalid = |cause| Fault::at(&source.root, cause);
        let quads =
            |document: &Document| document.messages.iter().flat_map(Message::quads).cloned().collect::<Vec<_>>();
        let mut description = Message::new(quads(entry));
        let (iri, root) = entry.stream(&description).map_err(invalid)?;
        let answer = root.as_ref().map(|root| source.fetch(root, None)).transpose()?;
        match (&root, &answer) {
            (_, Some(Answer::Content(page))) => description = Message::new([quads(entry), quads(page)].concat()),
            (Some(root), _) => return Err(Fault::at(root, "the stream is gone")),
            _ => {}
        }
        let stream = Stream::of_version_1(&description, &iri, source.zone.as_deref()).map_err(invalid)?;
        Ok((View { stream, shapes: Shapes::of(&description, &iri), root }, answer))
    }
}
