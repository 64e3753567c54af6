//! From a page's bytes to its tree. The text is read in pieces, and each token passes the limits on its way.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use foldhash::HashSet;
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, TokenizerResult};

use super::builder::Builder;
use super::limits::{self, LongToken, MAX_ATTRIBUTES, MAX_NAMES};
use super::plain::PlainTokens;
use super::tree::{NodeId, Tree};
use crate::memory::Reservation;
use crate::rdf::packed::Packing;
use crate::rdf::parse::xml;
use crate::{Error, Result};

const PIECE: usize = 8 << 10;

/// A node's number and the length of a text have 32 bits.
const MAX_PAGE: usize = 1 << 30;

/// <https://html.spec.whatwg.org/multipage/parsing.html#determining-the-character-encoding>
pub(super) fn parse(document: &[u8], charset: Option<&str>, is_xhtml: bool) -> Result<Tree> {
    if document.len() > MAX_PAGE {
        return Err(Error::TooLarge(format!("the page is larger than {MAX_PAGE} bytes")));
    }
    if Packing::of(document).is_some() || matches!(document, [0, b'<', ..] | [b'<', 0, ..]) {
        return Err(Error::Syntax("the page is compressed, or is in UTF-16 without a byte order mark".into()));
    }
    if is_xhtml {
        return build(&xml::to_utf8(document, charset)?, true, &mut |_| false);
    }
    let given = Encoding::for_bom(document).map(|(marked, _)| marked).or_else(|| known(charset?));
    let mut encoding = given.unwrap_or_else(|| if str::from_utf8(document).is_ok() { UTF_8 } else { WINDOWS_1252 });
    let mut is_certain = given.is_some();
    loop {
        let mut room = Reservation::default();
        room.cover(if encoding == UTF_8 { 0 } else { document.len() })?;
        let ((text, used, is_broken), mut must_restart) = (encoding.decode(document), false);
        let tree = build(&text, false, &mut |label| {
            if let Some(declared) = known(label).filter(|_| !is_certain) {
                (encoding, is_certain) = (declared.output_encoding(), true);
                must_restart = encoding != used;
            }
            must_restart
        })?;
        if !must_restart {
            return Ok(Tree { broken_encoding: is_broken.then(|| used.name()), ..tree });
        }
    }
}

fn known(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// It stops early if `declare`, which is given each encoding that the page declares, says so.
fn build(text: &str, is_xhtml: bool, declare: &mut dyn FnMut(&str) -> bool) -> Result<Tree> {
    let tokenizer = Guard::tokenizer(is_xhtml);
    let (guard, mut plain, mut room) = (&tokenizer.sink, PlainTokens::new(), Reservation::default());
    let (mut long_token, mut unscanned) = (LongToken::default(), 0);
    while guard.read.get() < text.len() {
        let start = guard.read.get();
        let end = text.ceil_char_boundary(start + PIECE);
        guard.read.set(end);
        if feed(&tokenizer, &mut plain, &text[start..end].into(), declare).is_break() {
            break;
        }
        guard.failure.take().map_or(Ok(()), Err)?;
        if guard.has_token.take() {
            // The `</` of the next token may have come just before this piece.
            (long_token, unscanned) = (LongToken::default(), text.floor_char_boundary(start.saturating_sub(2)));
        } else {
            long_token.extend(&text[std::mem::replace(&mut unscanned, end)..end])?;
        }
        room.hold(guard.tree.sink.bytes() + 2 * end)?;
    }
    tokenizer.end();
    guard.failure.take().map_or(Ok(()), Err)?;
    Ok(Tree { nodes: guard.tree.sink.nodes.take(), size: text.len(), broken_encoding: None, _room: room })
}

/// The tokenizer gets only what is not plain, each time as far as a token may end.
fn feed(
    tokenizer: &Tokenizer<Guard>,
    plain: &mut PlainTokens,
    piece: &StrTendril,
    declare: &mut dyn FnMut(&str) -> bool,
) -> ControlFlow<()> {
    let (guard, queue, mut at) = (&tokenizer.sink, BufferQueue::default(), 0);
    while at < piece.len() {
        if let Some((token, end)) = guard.is_between_tokens.take().then(|| plain.next(piece, at)).flatten() {
            if matches!(guard.process_token(token, 1), TokenSinkResult::EncodingIndicator(label) if declare(&label)) {
                return ControlFlow::Break(());
            }
            guard.is_between_tokens.set(true);
            at = end;
            continue;
        }
        let length = piece[at..].find('>').map_or(piece.len() - at, |place| place + 1);
        queue.push_back(piece.subtendril(at as u32, length as u32));
        loop {
            match tokenizer.feed(&queue) {
                TokenizerResult::Done => break,
                TokenizerResult::EncodingIndicator(label) if declare(&label) => return ControlFlow::Break(()),
                _ => {}
            }
        }
        at += length;
    }
    ControlFlow::Continue(())
}

/// Stands between the tokenizer and the tree construction, which gets nothing more once a limit is passed.
struct Guard {
    tree: TreeBuilder<NodeId, Builder>,
    is_xhtml: bool,
    read: Cell<usize>,
    /// Whether the current piece has ended a token.
    has_token: Cell<bool>,
    /// Whether the tokenizer is in its data state, and holds nothing back.
    is_between_tokens: Cell<bool>,
    names: RefCell<HashSet<LocalName>>,
    failure: RefCell<Option<Error>>,
}

impl Guard {
    fn tokenizer(is_xhtml: bool) -> Tokenizer<Self> {
        // Without scripts, what is in a `noscript` counts.
        let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        let guard = Self {
            tree: TreeBuilder::new(Builder::new(), options),
            is_xhtml,
            read: Cell::new(0),
            has_token: Cell::new(false),
            is_between_tokens: Cell::new(true),
            names: RefCell::default(),
            failure: RefCell::default(),
        };
        Tokenizer::new(guard, TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() })
    }

    fn admit(&self, token: &Token) -> Result<()> {
        if let Token::TagToken(tag) = token {
            if tag.attrs.len() > MAX_ATTRIBUTES {
                return Err(limits::too_many_attributes());
            }
            let mut names = self.names.borrow_mut();
            let all = tag.attrs.iter().map(|it| &it.name.local).chain([&tag.name]);
            for name in all.filter(|name| name.is_dynamic()) {
                if names.insert(name.clone()) && names.len() > MAX_NAMES {
                    return Err(limits::too_many_names());
                }
            }
        }
        self.tree.sink.check(self.read.get())
    }
}

impl TokenSink for Guard {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        if matches!(token, Token::ParseError(_)) || self.failure.borrow().is_some() {
            return TokenSinkResult::Continue;
        }
        self.has_token.set(true);
        if let Err(error) = self.admit(&token) {
            self.failure.replace(Some(error));
            return TokenSinkResult::Continue;
        }
        let has_bracket = matches!(token, Token::TagToken(_) | Token::CommentToken(_) | Token::DoctypeToken(_));
        let result = match token {
            // In XML any element may close itself. HTML would take `</br>` for a second break.
            Token::TagToken(tag) if self.is_xhtml && tag.self_closing && &*tag.name != "br" => {
                let end = Tag { kind: TagKind::EndTag, self_closing: false, attrs: Vec::new(), ..tag.clone() };
                _ = self.tree.process_token(Token::TagToken(Tag { self_closing: false, ..tag }), line);
                self.tree.process_token(Token::TagToken(end), line)
            }
            token => self.tree.process_token(token, line),
        };
        let is_raw = matches!(result, TokenSinkResult::RawData(_) | TokenSinkResult::Plaintext);
        self.is_between_tokens.set(has_bracket && !is_raw);
        result
    }

    fn end(&self) {
        self.tree.end();
    }

    /// The tokenizer asks this to know whether there are CDATA sections.
    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.is_xhtml || self.tree.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

#[cfg(test)]
mod tests {
    use super::super::tree::{Content, Node};
    use super::*;

    fn outline(nodes: &[Node]) -> Vec<String> {
        let describe = |node: &Node| match &node.content {
            Content::Element(it) => {
                let attributes = Vec::from_iter(it.attributes.iter().map(|it| (&it.name, &*it.value)));
                format!("{} {} {:?} {attributes:?}", node.parent, node.next, it.name)
            }
            Content::Text(text) => format!("{} {} {:?}", node.parent, node.next, &**text),
            Content::Other => format!("{} {}", node.parent, node.next),
        };
        nodes.iter().map(describe).collect()
    }

    #[test]
    fn plain_tokens_give_the_tree_that_the_tokenizer_gives_alone() {
        let parts = Vec::from_iter(
            "<p|<a|<B|<td|<x-y:z|</p|</a|</b|<p>|</p>|<b>|</b>|<pre>|<table>|<td>|</table>|<svg>|</svg>|<select>|>|>|>|/>|/|<|</|\
             <title>|</title>|<script>|</script>|<script/>|<style|</style>|<textarea>|</textarea>|<noscript>|<xmp>|</xmp>|<!--|-->|\
             <!|<?|<![CDATA[|]]>|<!doctype html>|<meta charset=utf-8>| a| a=1| b='>'| c=\"'\"| d=\"\"| e=/| F=g| long-name-1=é|\
             =|'|\"| | |\n|\r|\r\n|\x0C|\0|&|&amp;|&not|&#10|text|é"
                .split('|'),
        );
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            // The end of a piece falls somewhere in the markup.
            let mut page = " ".repeat(PIECE - random.usize(..200));
            page.extend((0..50).map(|_| parts[random.usize(..parts.len())]));
            let (is_xhtml, queue) = (random.bool(), BufferQueue::default());
            let alone = Guard::tokenizer(is_xhtml);
            queue.push_back(page.as_str().into());
            while !matches!(alone.feed(&queue), TokenizerResult::Done) {}
            alone.end();
            let expected = alone.sink.tree.sink.nodes.take();
            let found = build(&page, is_xhtml, &mut |_| false).unwrap().nodes;
            assert_eq!(outline(&found), outline(&expected), "{:?}", page.trim_start());
        }
    }
}
