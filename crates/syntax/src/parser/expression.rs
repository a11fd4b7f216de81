//! Expressions other than templates.

use std::sync::Arc;

use super::{Parsed, Parser};
use crate::lexer::Kind;
use crate::{Binary, BinaryOp, Call, Conditional, Diagnostic, Expr, ExprKind, For, Name, ObjectItem, Span, UnaryOp};

const INVALID_FOR: &str = "Invalid 'for' expression";

/// From the weakest to the strongest.
const PRECEDENCE: [&[BinaryOp]; 6] = [
    &[BinaryOp::Or],
    &[BinaryOp::And],
    &[BinaryOp::Equal, BinaryOp::NotEqual],
    &[BinaryOp::Less, BinaryOp::LessOrEqual, BinaryOp::Greater, BinaryOp::GreaterOrEqual],
    &[BinaryOp::Add, BinaryOp::Subtract],
    &[BinaryOp::Multiply, BinaryOp::Divide, BinaryOp::Modulo],
];

/// `k, v in collection`
pub(super) struct ForClause {
    key_name: Option<Name>,
    value_name: Name,
    collection: Expr,
}

impl ForClause {
    pub(super) fn yielding(self, value: Expr) -> For {
        let Self { key_name, value_name, collection } = self;
        For { key_name, value_name, collection, key: None, value, condition: None, group: false }
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        // Here and below, a result that stands as it is is not unpacked: that would copy it.
        let first = self.binary(0);
        if first.is_ok() && self.eat(Kind::Question) { self.conditional(first?) } else { first }
    }

    /// Takes a whole chain, `a ? b : c ? d : e`, of which only every so many links count as a level.
    fn conditional(&mut self, mut last: Expr) -> Parsed<Expr> {
        const LINKS_A_LEVEL: usize = 8;
        self.nested(self.skip_newlines, |parser| {
            let mut links = Vec::new();
            while links.is_empty() || parser.eat(Kind::Question) {
                links.push((last, parser.expression()?));
                let detail = "A conditional needs a colon here, then its result for false.";
                parser.expect(Kind::Colon, "Missing false expression in conditional", detail)?;
                if links.len() % LINKS_A_LEVEL == 0 {
                    parser.descend()?;
                }
                last = parser.binary(0)?;
            }
            Ok(links.into_iter().rfold(last, |otherwise, (condition, then)| {
                let span = condition.span.to(otherwise.span);
                Expr::new(ExprKind::Conditional(Arc::new(Conditional { condition, then, otherwise })), span)
            }))
        })
    }

    fn binary(&mut self, weakest: usize) -> Parsed<Expr> {
        let first = self.operand();
        if first.is_ok() && self.peek().kind.is_operator() { self.operators(first?, weakest) } else { first }
    }

    fn operators(&mut self, mut first: Expr, weakest: usize) -> Parsed<Expr> {
        while let Some((_, level)) = self.operator().filter(|&(_, level)| level >= weakest) {
            let (mut rest, mut span) = (Vec::new(), first.span);
            while let Some((op, _)) = self.operator().filter(|&(_, other)| other == level) {
                self.bump();
                let operand = self.nested(self.skip_newlines, |parser| parser.binary(level + 1))?;
                span = span.to(operand.span);
                rest.push((op, operand));
            }
            first = Expr::new(ExprKind::Binary(Arc::new(Binary { first, rest: rest.into() })), span);
        }
        Ok(first)
    }

    /// The one that comes next, if any, with its precedence.
    fn operator(&mut self) -> Option<(BinaryOp, usize)> {
        let symbol = Some(self.peek()).filter(|token| token.kind.is_operator())?.text(self.text);
        PRECEDENCE
            .iter()
            .enumerate()
            .find_map(|(level, ops)| Some((*ops.iter().find(|op| op.symbol() == symbol)?, level)))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let term = self.term();
        if term.is_ok() && matches!(self.peek().kind, Kind::Dot | Kind::OpenBracket) {
            self.postfix(term?)
        } else {
            term
        }
    }

    fn term(&mut self) -> Parsed<Expr> {
        match self.peek().kind {
            Kind::Word => self.word(),
            Kind::OpenQuote => self.quoted(),
            Kind::OpenHeredoc => self.heredoc(),
            Kind::Number => self.number(),
            Kind::OpenBracket => self.nested(true, Self::tuple),
            Kind::OpenBrace => self.nested(true, Self::object),
            Kind::OpenParen => self.nested(true, Self::parenthesized),
            Kind::Minus => self.unary(UnaryOp::Negate),
            Kind::Bang => self.unary(UnaryOp::Not),
            Kind::End => Err(self.unexpected("Missing expression", "The text ends where an expression should start.")),
            Kind::Operator if self.peek().text(self.text) == "<" => Err(self.unexpected(
                "Invalid expression",
                "A heredoc starts with <<WORD, and nothing after it on the line, not even a space.",
            )),
            _ => Err(self.unexpected("Invalid expression", "An expression should start here.")),
        }
    }

    fn unary(&mut self, op: UnaryOp) -> Parsed<Expr> {
        let start = self.bump_span();
        let operand = self.nested(self.skip_newlines, Self::operand)?;
        let span = start.to(operand.span);
        Ok(Expr::new(ExprKind::Unary(op, Arc::new(operand)), span))
    }

    fn parenthesized(&mut self) -> Parsed<Expr> {
        let open = self.bump_span();
        let inner = self.expression()?;
        let close = self.expect(Kind::CloseParen, "Unbalanced parentheses", "A closing parenthesis belongs here.")?;
        Ok(Expr::new(ExprKind::Parens(Arc::new(inner)), open.to(close)))
    }

    fn number(&mut self) -> Parsed<Expr> {
        let text = self.peek().text(self.text);
        let span = self.bump_span();
        match text.parse() {
            Ok(int) => Ok(Expr::new(ExprKind::Int(int), span)),
            Err(_) if text.parse::<f64>().is_ok() => Ok(Expr::new(ExprKind::Decimal(text.into()), span)),
            Err(_) => Err(Diagnostic::error("Invalid number literal", format!("{text} is not a number.")).at(span)),
        }
    }

    fn word(&mut self) -> Parsed<Expr> {
        let word = self.peek().text(self.text);
        let span = self.bump_span();
        let kind = match word {
            _ if matches!(self.peek().kind, Kind::OpenParen | Kind::DoubleColon) => {
                return self.call(word.into(), span);
            }
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            _ => return self.traversal(word, span),
        };
        Ok(Expr::new(kind, span))
    }

    fn call(&mut self, mut name: Name, mut name_span: Span) -> Parsed<Expr> {
        while self.eat(Kind::DoubleColon) {
            let (part, span) = self.expect_word("Missing function name", "A name must follow the two colons.")?;
            name.push_str("::");
            name.push_str(part);
            name_span = name_span.to(span);
        }
        let open = self.expect(Kind::OpenParen, "Missing open parenthesis", "A function's arguments belong here.")?;
        self.nested(true, |parser| {
            let args = parser.comma_separated(Kind::CloseParen)?;
            let expand_last = parser.tokens[parser.next - 1].kind != Kind::Comma && parser.eat(Kind::Ellipsis);
            let detail = "A comma or the closing parenthesis belongs here. Only the last argument can take `...`.";
            let close = parser.close(Kind::CloseParen, open, "Missing argument separator", detail)?;
            Ok(Expr::new(ExprKind::Call(Arc::new(Call { name, name_span, args, expand_last })), name_span.to(close)))
        })
    }

    fn comma_separated<List: FromIterator<Expr>>(&mut self, end: Kind) -> Parsed<List> {
        let first = self.pending.exprs.len();
        while !self.at(end) {
            let item = self.expression()?;
            self.pending.exprs.push(item);
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        Ok(self.pending.exprs.drain(first..).collect())
    }

    fn tuple(&mut self) -> Parsed<Expr> {
        let open = self.bump_span();
        if self.eat_keyword("for") {
            return self.for_expression(open, Kind::CloseBracket);
        }
        let items = self.comma_separated(Kind::CloseBracket)?;
        let detail = "A comma or the closing bracket belongs here.";
        let close = self.close(Kind::CloseBracket, open, "Missing item separator", detail)?;
        Ok(Expr::new(ExprKind::Tuple(items), open.to(close)))
    }

    fn object(&mut self) -> Parsed<Expr> {
        let open = self.bump_span();
        if self.eat_keyword("for") {
            return self.for_expression(open, Kind::CloseBrace);
        }
        self.skip_newlines = false;
        let mut items = Vec::new();
        while !self.at(Kind::CloseBrace) {
            items.push(self.object_item(open)?);
            if !self.eat(Kind::Comma) && !self.eat(Kind::Newline) {
                break;
            }
            while self.eat(Kind::Newline) {}
        }
        let detail = "A comma, a line break or the closing brace belongs here.";
        let close = self.close(Kind::CloseBrace, open, "Missing attribute separator", detail)?;
        Ok(Expr::new(ExprKind::Object(items.into()), open.to(close)))
    }

    fn object_item(&mut self, open: Span) -> Parsed<ObjectItem> {
        let mut key = self.expression()?;
        if let Some(word) = key.as_keyword() {
            key.kind = ExprKind::Word(word);
        }
        if !self.eat(Kind::Colon) {
            let detail = "An equals sign belongs between a key and its value. Quote a key that is not a plain name.";
            self.close(Kind::Assign, open, "Missing key/value separator", detail)?;
        }
        Ok(ObjectItem { key, value: self.expression()? })
    }

    pub(super) fn for_clause(&mut self) -> Parsed<ForClause> {
        let mut key_name = None;
        let mut value_name = self.expect_word(INVALID_FOR, "A variable's name must follow `for`.")?.0.into();
        if self.eat(Kind::Comma) {
            key_name = Some(value_name);
            value_name = self.expect_word(INVALID_FOR, "A variable's name must follow the comma.")?.0.into();
        }
        if !self.eat_keyword("in") {
            return Err(self.unexpected(INVALID_FOR, "`in` must follow the variables' names."));
        }
        Ok(ForClause { key_name, value_name, collection: self.expression()? })
    }

    fn for_expression(&mut self, open: Span, end: Kind) -> Parsed<Expr> {
        let clause = self.for_clause()?;
        self.expect(Kind::Colon, INVALID_FOR, "A colon must follow the collection.")?;
        let mut result = clause.yielding(self.expression()?);
        if self.eat(Kind::Arrow) {
            result.key = Some(std::mem::replace(&mut result.value, self.expression()?));
        }
        result.group = self.eat(Kind::Ellipsis);
        if self.eat_keyword("if") {
            result.condition = Some(self.expression()?);
        }
        let close = self.expect(end, INVALID_FOR, "The expression should be closed here.")?;
        let (detail, span) = match (end, &result.key) {
            (Kind::CloseBrace, None) => ("Between braces, write `key => value`.", result.value.span),
            (Kind::CloseBracket, Some(key)) => ("`key => value` needs braces, not square brackets.", key.span),
            (Kind::CloseBracket, None) if result.group => ("Grouping with `...` needs braces.", result.value.span),
            _ => return Ok(Expr::new(ExprKind::For(Arc::new(result)), open.to(close))),
        };
        Err(Diagnostic::error(INVALID_FOR, detail).at(span))
    }
}
