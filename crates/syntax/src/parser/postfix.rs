//! The steps after a term: attributes, indexes and splats.

use std::sync::Arc;

use ecow::EcoVec;
use smallvec::SmallVec;

use super::{Parsed, Parser};
use crate::lexer::Kind;
use crate::{Expr, ExprKind, Postfix, PostfixOp, Span, Step, StepKind, Traversal};

impl Parser<'_> {
    /// A variable, with the steps after it whose keys are literal.
    pub(super) fn traversal(&mut self, root: &str, mut span: Span) -> Parsed<Expr> {
        let mut steps = EcoVec::new();
        if matches!(self.peek().kind, Kind::Dot | Kind::OpenBracket) {
            let mut found = SmallVec::<[Step; 4]>::new();
            while let Some(step) = self.static_step()? {
                span = span.to(step.span);
                found.push(step);
            }
            steps = found.into_iter().collect();
        }
        Ok(Expr::new(ExprKind::Traversal(Arc::new(Traversal { root: root.into(), steps, span })), span))
    }

    pub(super) fn postfix(&mut self, base: Expr) -> Parsed<Expr> {
        let depth = self.depth;
        let ops = self.postfix_ops();
        self.depth = depth;
        let ops = ops?;
        let Some(PostfixOp::Step(Step { span, .. }) | PostfixOp::Index(_, span) | PostfixOp::Splat { span, .. }) =
            ops.last()
        else {
            return Ok(base);
        };
        let span = base.span.to(*span);
        Ok(Expr::new(ExprKind::Postfix(Arc::new(Postfix { base, ops: ops.into() })), span))
    }

    fn postfix_ops(&mut self) -> Parsed<Vec<PostfixOp>> {
        let mut ops = Vec::new();
        let mut full_splats = Vec::new();
        loop {
            if let Some(step) = self.static_step()? {
                ops.push(PostfixOp::Step(step));
            } else if self.at(Kind::Dot) {
                self.attribute_splat(&mut ops)?;
            } else if self.at(Kind::OpenBracket) {
                let op = self.nested(true, Self::bracketed)?;
                if matches!(op, PostfixOp::Splat { .. }) {
                    // Everything after it is evaluated one level down.
                    self.descend()?;
                    full_splats.push(ops.len());
                }
                ops.push(op);
            } else {
                break;
            }
        }
        let count = ops.len();
        for at in full_splats {
            if let PostfixOp::Splat { reach, .. } = &mut ops[at] {
                *reach = count - at - 1;
            }
        }
        Ok(ops)
    }

    /// Takes a step whose key is literal, if one comes next.
    fn static_step(&mut self) -> Parsed<Option<Step>> {
        let before = self.next;
        match self.peek().kind {
            Kind::Dot => return self.dotted_step(),
            Kind::OpenBracket => {}
            _ => return Ok(None),
        }
        let mut inside =
            self.tokens[self.next + 1..].iter().map(|token| token.kind).filter(|&kind| kind != Kind::Newline);
        let is_lone_literal = matches!(
            std::array::from_fn::<_, 4, _>(|_| inside.next().unwrap_or(Kind::End)),
            [Kind::Number, Kind::CloseBracket, ..]
                | [Kind::OpenQuote, Kind::Text, Kind::CloseQuote, Kind::CloseBracket]
                | [Kind::OpenQuote, Kind::CloseQuote, Kind::CloseBracket, _]
        );
        if is_lone_literal && let PostfixOp::Index(key, span) = self.nested(true, Self::bracketed)? {
            match key.kind {
                ExprKind::Int(index) => return Ok(Some(Step { kind: StepKind::Index(index), span })),
                ExprKind::String(key) => return Ok(Some(Step { kind: StepKind::Key(key), span })),
                _ => self.next = before,
            }
        }
        Ok(None)
    }

    /// Takes `.name` or `.0`, but leaves `.*`.
    fn dotted_step(&mut self) -> Parsed<Option<Step>> {
        let before = self.next;
        let dot = self.bump_span();
        let token = self.peek();
        let text = token.text(self.text);
        let kind = match token.kind {
            Kind::Word => StepKind::Attr(text.into()),
            Kind::Number => StepKind::Index(text.parse().map_err(|_| {
                self.unexpected("Invalid legacy index syntax", "Write each index in square brackets, as in [0][1].")
            })?),
            Kind::Star => {
                self.next = before;
                return Ok(None);
            }
            _ => return Err(self.unexpected("Invalid attribute name", "An attribute's name must follow the dot.")),
        };
        Ok(Some(Step { kind, span: dot.to(self.bump_span()) }))
    }

    /// `.*` reaches only over the dotted steps after it.
    fn attribute_splat(&mut self, ops: &mut Vec<PostfixOp>) -> Parsed<()> {
        let span = self.bump_span().to(self.bump_span());
        let mut steps = Vec::new();
        while self.at(Kind::Dot) {
            let Some(step) = self.dotted_step()? else {
                return Err(self.unexpected("Nested splat expression not allowed", "Write [*] for each splat."));
            };
            steps.push(PostfixOp::Step(step));
        }
        ops.push(PostfixOp::Splat { reach: steps.len(), span });
        ops.append(&mut steps);
        Ok(())
    }

    fn bracketed(&mut self) -> Parsed<PostfixOp> {
        let open = self.bump_span();
        let key = if self.eat(Kind::Star) { None } else { Some(self.expression()?) };
        let span = open.to(self.expect(Kind::CloseBracket, "Missing close bracket", "The index should end here.")?);
        Ok(key.map_or(PostfixOp::Splat { reach: 0, span }, |key| PostfixOp::Index(key, span)))
    }
}
