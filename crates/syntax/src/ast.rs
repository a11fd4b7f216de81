//! Expressions.

use std::fmt;
use std::sync::Arc;

use ecow::EcoVec;

use crate::{Diagnostics, Name, Span};

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Int(i64),
    /// The text of a number that is no `Int`.
    Decimal(Name),
    /// A quoted string or heredoc that is all literal.
    String(Name),
    /// Parts to convert to strings and join.
    Template(Arc<[Expr]>),
    /// `"${x}"`, which yields `x` unconverted.
    Wrap(Arc<Expr>),
    /// A template's `%{ for }`: its results are joined.
    Join(Arc<For>),
    Tuple(Arc<[Expr]>),
    Object(Arc<[ObjectItem]>),
    /// A bare word as an object's key.
    Word(Name),
    Traversal(Arc<Traversal>),
    Postfix(Arc<Postfix>),
    Call(Arc<Call>),
    Unary(UnaryOp, Arc<Expr>),
    Binary(Arc<Binary>),
    Conditional(Arc<Conditional>),
    For(Arc<For>),
    Parens(Arc<Expr>),
    JsonString(Arc<JsonString>),
    /// Unlike an `Object`, it may stand for blocks, and as a value it may not repeat a key.
    JsonObject(Arc<[ObjectItem]>),
    /// Stands where the parser reported an error.
    Invalid,
}

/// A variable with the attribute and literal-index steps after it: `aws_instance.web[0].id`.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Name,
    /// Most are empty or short, and an empty one shares no counter between threads.
    pub steps: EcoVec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    /// `.name`
    Attr(Name),
    /// `[0]` or `.0`
    Index(i64),
    /// `["key"]`
    Key(Name),
}

/// The steps after an expression that a [`Traversal`] cannot hold.
#[derive(Clone, Debug)]
pub struct Postfix {
    pub base: Expr,
    pub ops: Box<[PostfixOp]>,
}

#[derive(Clone, Debug)]
pub enum PostfixOp {
    Step(Step),
    /// `[key]`, with the span of the brackets.
    Index(Expr, Span),
    /// `[*]` or `.*`: the next `reach` operations apply to each element.
    Splat {
        reach: usize,
        span: Span,
    },
}

#[derive(Clone, Debug)]
pub struct ObjectItem {
    pub key: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With its namespace: `provider::aws::arn_parse`.
    pub name: Name,
    pub name_span: Span,
    pub args: Box<[Expr]>,
    /// Whether `...` follows the last argument.
    pub expand_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
}

/// Operators of one precedence, applied from the left.
#[derive(Clone, Debug)]
pub struct Binary {
    pub first: Expr,
    pub rest: Box<[(BinaryOp, Expr)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub then: Expr,
    pub otherwise: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// Whether `...` follows the value.
    pub group: bool,
}

/// A string in a JSON file: a template, a literal or a native expression, as its reader decides.
#[derive(Clone, Debug)]
pub struct JsonString {
    pub text: Name,
    /// The text as a template. Its errors count only if it is used as one.
    pub template: Result<Expr, Diagnostics>,
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Self { kind, span }
    }
}

impl Traversal {
    /// The name in step `index`, if that is a `.name` step.
    pub fn attr(&self, index: usize) -> Option<&Name> {
        match &self.steps.get(index)?.kind {
            StepKind::Attr(name) => Some(name),
            _ => None,
        }
    }

    /// The span of the root and the first `steps` steps.
    pub fn span_through(&self, steps: usize) -> Span {
        let end = self.steps.get(steps).map_or(self.span.end, |next| next.span.start);
        Span { end, ..self.span }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| step.kind.fmt(f))
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attr(name) => write!(f, ".{name}"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Key(key) => write!(f, "[{:?}]", key.as_str()),
        }
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
        }
    }
}
