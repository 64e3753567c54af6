//! What a stream's `tree:shape` adds to its members: the named nodes that an `sh:node` leads to.

use foldhash::HashMap;

use crate::formats::ldes::vocabulary::{sh, tree};
use crate::rdf::Term;
use crate::sources::mirror::message::{Message, Path};

/// Shapes are numbered from 0, which is that of members.
#[derive(Default)]
pub(super) struct Shapes {
    /// For each shape, the paths from a node that has it, each with the shape of where it ends. An empty path stays.
    links: Vec<Vec<(Path, usize)>>,
}

impl Shapes {
    pub(super) fn of(description: &Message, stream: &Term) -> Self {
        let mut shapes = Vec::from_iter(description.value(stream, tree::SHAPE));
        let mut numbers: HashMap<&Term, usize> = shapes.iter().copied().zip(0..).collect();
        let mut links = Vec::new();
        while let Some(&shape) = shapes.get(links.len()) {
            let lists = [sh::AND, sh::OR, sh::XONE].into_iter().flat_map(|name| description.objects(shape, name.iri));
            let beside =
                lists.flat_map(|list| description.list(list)).chain(description.objects(shape, sh::PROPERTY.iri));
            // A path of another form than predicates leads nowhere.
            let path = description.value(shape, sh::PATH).map_or(Some(Path::new()), |node| description.path(node));
            let targets = beside.chain(description.objects(shape, sh::NODE.iri));
            let numbered = targets.filter_map(|target| {
                let number = *numbers.entry(target).or_insert_with(|| {
                    shapes.push(target);
                    shapes.len() - 1
                });
                Some((path.clone()?, number))
            });
            links.push(numbered.collect());
        }
        Self { links }
    }

    pub(super) fn links(&self, shape: usize) -> &[(Path, usize)] {
        self.links.get(shape).map_or(&[], Vec::as_slice)
    }
}
