//! Guesses from a kernel's own body how it indexes its arrays, and which fields it takes.
//!
//! It needs no compiler, so live tuning can afford it. It follows no helper and no branch. A wrong guess costs only time.

use std::collections::HashMap;

use super::tokens::{Kind, Token, skip_group, text_at};

/// A stride that is not a literal counts as this many elements.
const LONG_STRIDE: usize = 1021;

/// How often the assignments are read. Each time, a step can reach a variable that is assigned earlier in a loop.
const PASSES: usize = 3;

/// A body with more tokens, or with brackets that nest deeper, is not read.
const MAX_TOKENS: usize = 20_000;
const MAX_DEPTH: usize = 64;

/// The functions and casts whose result steps as their arguments do.
const KEEPING_STEP: [&str; 10] =
    ["min", "max", "abs", "clamp", "int", "unsigned", "long", "size_t", "extent", "__mul24"];

/// Operators that bind no tighter than `+`.
const BETWEEN_TERMS: [&str; 18] =
    [",", "?", ":", "+", "-", "<", ">", "<=", ">=", "==", "!=", "&&", "||", "&", "|", "^", "=", ";"];

/// How a value changes from a thread to its neighbour along x.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    #[default]
    None,
    By(usize),
    Scattered,
}

/// One place where the body takes an element of a parameter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subscript {
    pub parameter: String,
    /// One for each index. Brackets have one, which is a row-major position.
    pub steps: Vec<Step>,
    /// Subscripts whose indices are written alike have the same number.
    pub element: usize,
    /// `None` for the whole element.
    pub fields: Option<Vec<String>>,
    pub is_in_loop: bool,
}

struct Body<'a> {
    tokens: &'a [Token<'a>],
    arrays: &'a [&'a str],
    variables: HashMap<&'a str, Step>,
}

/// Splits at the separators that no bracket encloses. Each part comes with the separator before it.
fn split<'a>(tokens: &'a [Token<'a>], separators: &[&str]) -> Vec<(&'a str, &'a [Token<'a>])> {
    let mut parts = Vec::new();
    let mut before = "";
    let mut start = 0;
    let mut at = 0;
    while at < tokens.len() {
        if separators.contains(&tokens[at].text) {
            parts.push((before, &tokens[start..at]));
            before = tokens[at].text;
            start = at + 1;
        }
        at = skip_group(tokens, at);
    }
    parts.push((before, &tokens[start..]));
    parts
}

/// The tokens between the bracket at `open` and the one that closes it.
fn inside<'a>(tokens: &'a [Token<'a>], open: usize) -> &'a [Token<'a>] {
    tokens.get(open + 1..skip_group(tokens, open) - 1).unwrap_or_default()
}

fn literal(tokens: &[Token]) -> Option<usize> {
    let [token] = tokens else { return None };
    token.text.trim_end_matches(['u', 'l', 'U', 'L']).parse().ok()
}

impl<'a> Body<'a> {
    fn step(&self, expression: &'a [Token<'a>]) -> Step {
        let terms = split(expression, &BETWEEN_TERMS);
        terms.into_iter().map(|(_, term)| self.step_of_product(term)).max().unwrap_or_default()
    }

    fn step_of_product(&self, term: &'a [Token<'a>]) -> Step {
        let mut step = Step::None;
        let mut multiple = 1_usize;
        for (operator, factor) in split(term, &["*", "/", "%", "<<", ">>"]) {
            match (operator, self.step_of_factor(factor)) {
                ("/" | ">>", Step::None) if step != Step::Scattered => step = Step::None,
                ("%" | "/" | ">>", Step::None) => {}
                ("<<", Step::None) => {
                    multiple = literal(factor).map_or(LONG_STRIDE, |bits| 1 << bits.min(10))
                }
                (_, Step::None) => multiple = multiple.saturating_mul(literal(factor).unwrap_or(LONG_STRIDE)),
                (_, own) if step == Step::None => step = own,
                _ => step = Step::Scattered,
            }
        }
        match step {
            Step::By(elements) => Step::By(elements.saturating_mul(multiple).min(LONG_STRIDE)),
            other => other,
        }
    }

    fn step_of_factor(&self, factor: &'a [Token<'a>]) -> Step {
        let mut step = Step::None;
        let mut at = 0;
        while at < factor.len() {
            let before = text_at(factor, at.wrapping_sub(1));
            let is_called = at > 0 && factor[at - 1].kind == Kind::Word && !KEEPING_STEP.contains(&before);
            let own = match factor[at].text {
                "threadIdx" if text_at(factor, at + 2) == "x" => Step::By(1),
                "index" if before == "::" => Step::By(1),
                "(" if !is_called => self.step(inside(factor, at)),
                // What is loaded or computed from a thread's index could be anything.
                "(" | "[" | "{" if self.step(inside(factor, at)) != Step::None => Step::Scattered,
                word if before != "." => self.variables.get(word).copied().unwrap_or_default(),
                _ => Step::None,
            };
            step = step.max(own);
            at = skip_group(factor, at);
        }
        step
    }

    /// The variable that the `=` or the like at `at` assigns to, or assigns a part of.
    fn target(&self, mut at: usize) -> Option<&'a str> {
        let mut depth = 0;
        loop {
            at = at.checked_sub(1)?;
            match self.tokens[at].text {
                "]" | ")" => depth += 1,
                "[" | "(" => depth -= 1,
                "." => {}
                _ if depth > 0 || text_at(self.tokens, at.wrapping_sub(1)) == "." => {}
                word => return Some(word).filter(|word| !self.arrays.contains(word)),
            }
        }
    }

    /// The tokens from `start` up to the end of the expression.
    fn expression(&self, start: usize) -> &'a [Token<'a>] {
        let mut end = start;
        while !matches!(text_at(self.tokens, end), ";" | "," | ")" | "]" | "}" | "") {
            end = skip_group(self.tokens, end);
        }
        &self.tokens[start..end]
    }

    fn read_assignments(&mut self) {
        let tokens = self.tokens;
        for at in 2..tokens.len() {
            let declares = || tokens[at - 2..at].iter().all(|token| token.kind == Kind::Word);
            let (target, step) = match tokens[at].text {
                "=" | "+=" | "-=" | "|=" | "^=" => (self.target(at), self.step(self.expression(at + 1))),
                "(" if declares() && !matches!(tokens[at - 2].text, "else" | "return") => {
                    (Some(tokens[at - 1].text), self.step_of_factor(&tokens[at - 2..skip_group(tokens, at)]))
                }
                _ => continue,
            };
            if let Some(target) = target {
                let known = self.variables.entry(target).or_default();
                *known = step.max(*known);
            }
        }
    }

    /// The fields that are taken of the element whose subscript is between `start` and `end`.
    fn fields(&self, start: usize, end: usize) -> Option<Vec<String>> {
        let text = |at: usize| text_at(self.tokens, at);
        if text(end) == "." {
            return Some(vec![text(end + 1).to_owned()]);
        }
        let is_named = start >= 2 && text(start - 1) == "=" && matches!(text(end), ";" | ",");
        let name =
            self.tokens.get(start.wrapping_sub(2)).filter(|name| is_named && name.kind == Kind::Word)?;
        let mut fields = Vec::new();
        for at in (end..self.tokens.len()).filter(|&at| text(at) == name.text && text(at - 1) != ".") {
            if text(at + 1) != "." {
                return None;
            }
            fields.push(text(at + 2).to_owned());
        }
        Some(fields)
    }

    /// Whether each token is within a loop.
    fn loops(&self) -> Vec<bool> {
        let tokens = self.tokens;
        let mut is_in_loop = vec![false; tokens.len()];
        for at in (0..tokens.len()).filter(|&at| matches!(tokens[at].text, "for" | "while" | "do")) {
            let mut end = at;
            while !matches!(text_at(tokens, end), "{" | ";" | "}" | "") {
                end = skip_group(tokens, end);
            }
            is_in_loop[at..skip_group(tokens, end)].fill(true);
        }
        is_in_loop
    }
}

/// The subscripts of those of the `arrays` that the body uses in no other way, such as by giving them to a helper.
pub(super) fn find<'a>(tokens: &'a [Token<'a>], arrays: &'a [&'a str]) -> Vec<Subscript> {
    let mut depth = 0_usize;
    let is_too_deep = tokens.iter().any(|token| {
        depth = (depth + usize::from("([{".contains(token.text)))
            .saturating_sub(")]}".contains(token.text).into());
        depth > MAX_DEPTH
    });
    if tokens.len() > MAX_TOKENS || is_too_deep {
        return Vec::new();
    }
    let mut body = Body { tokens, arrays, variables: HashMap::new() };
    for _ in 0..PASSES {
        body.read_assignments();
    }
    let is_in_loop = body.loops();
    let mut subscripts = Vec::new();
    let mut escaping = Vec::new();
    let mut elements = HashMap::new();
    for (at, token) in tokens.iter().enumerate() {
        if !arrays.contains(&token.text) || text_at(tokens, at.wrapping_sub(1)) == "." {
            continue;
        }
        match text_at(tokens, at + 1) {
            "[" | "(" => {
                let indices = inside(tokens, at + 1);
                let count = elements.len();
                let spelling = Vec::from_iter(indices.iter().map(|token| token.text));
                subscripts.push(Subscript {
                    parameter: token.text.to_owned(),
                    steps: split(indices, &[","]).into_iter().map(|(_, index)| body.step(index)).collect(),
                    element: *elements.entry(spelling).or_insert(count),
                    fields: body.fields(at, skip_group(tokens, at + 1)),
                    is_in_loop: is_in_loop[at],
                });
            }
            "." => {}
            _ => escaping.push(token.text),
        }
    }
    subscripts.retain(|subscript| !escaping.contains(&&*subscript.parameter));
    subscripts
}

#[cfg(test)]
mod tests {
    use super::super::tokens::tokenize;
    use super::*;

    fn subscripts(body: &str) -> Vec<Subscript> {
        let text = format!("{{ int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}");
        find(&tokenize(&text), &["p"])
    }

    #[test]
    fn an_index_steps_as_its_parts_do() {
        use Step::{By, None, Scattered};
        for (body, steps) in [
            ("p[i + 1].x = 0;", &[By(1)][..]),
            ("auto y = matog::index_y(), x = matog::index(); f(p(min(y, h - 1), x));", &[None, By(1)]),
            ("int y = i / w, x = i % w; p(x, y) = 0;", &[By(1), None]),
            ("p[2 * i + 1] = 0;", &[By(2)]),
            ("p[i * n] = 0;", &[By(LONG_STRIDE)]),
            ("for (int j = 0; j < n; ++j) s += p[j].x;", &[None]),
            ("s = p[order[i]].x;", &[Scattered]),
            ("for (int j = first[i]; j < n; ++j) s += p[j].x;", &[Scattered]),
            ("s = p[table[0]].x;", &[None]),
            (
                "Ray ray(i); for (int n = 1; n;) { bool hit = ray.hits(p[n]); n = hit ? 2 * n : 0; }",
                &[Scattered],
            ),
        ] {
            assert_eq!(subscripts(body)[0].steps, steps, "{body}");
        }
    }

    #[test]
    fn fields_are_followed_through_a_name() {
        let fields = |body| subscripts(body)[0].fields.clone().map(|fields| fields.join(" "));
        assert_eq!(fields("p[i].pos[0] += 1;").as_deref(), Some("pos"));
        assert_eq!(fields("auto q = p[i]; f(q.mass * q.vel[0], r.q);").as_deref(), Some("mass vel"));
        assert_eq!(fields("Body q = p[i]; f(q.mass, q);"), None);
        assert_eq!(fields("others[k] = p[i];"), None);
    }

    #[test]
    fn nothing_is_said_of_an_array_that_a_helper_gets() {
        assert_eq!(subscripts("p[i].x = sum(p, p.size());"), []);
        let found = subscripts("p[i].x = p.size(); for (;;) f(p[i], p[i + 1]);");
        assert_eq!(
            Vec::from_iter(found.iter().map(|own| (own.element, own.is_in_loop))),
            [(0, false), (0, true), (1, true)]
        );
    }

    #[test]
    fn broken_text_is_no_fault() {
        let words = ["p", "i", "=", "[", "]", "(", ")", "{", "}", ".", ",", ";", "for", "*", "<<", "9"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..5000 {
            let text =
                Vec::from_iter((0..rng.usize(..12)).map(|_| words[rng.usize(..words.len())])).join(" ");
            found += find(&tokenize(&text), &["p"]).len();
        }
        assert!(found > 50, "{found}");
    }
}
