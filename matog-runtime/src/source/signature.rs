//! A kernel's parameters, as the preprocessor leaves them.

use super::outline::{Item, is_keyword};
use super::preprocess::{Certainty, Place, written};
use super::reading::Reading;
use super::records::Spelling;
use super::tokens::{Kind, Token, skip_group, spell, split_list, tokenize};

/// What a parameter takes an argument as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Binding {
    /// As a type of its own, such as `float` or `Particle*`.
    Declared,
    /// As whatever it is given, since it is `auto` or its type is a template's parameter.
    Deduced,
    /// As a `matog::Array`.
    Array,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub text: String,
    pub place: Place,
    pub binding: Binding,
    /// Its type, or for a `matog::Array` that of an element.
    pub ty: Spelling,
    /// The same type, as code outside a template must write it.
    pub type_text: String,
    /// The number of dimensions that it states, or that the kernel first indexes it with.
    pub rank: usize,
}

/// The parameters of one definition of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    /// Where that definition starts.
    pub place: Place,
    /// Any [local](Parameter::is_local) ones come last.
    pub parameters: Vec<Parameter>,
}

impl Parameter {
    /// Whether it has any of these tokens.
    pub fn has(&self, texts: &[&str]) -> bool {
        tokenize(&self.text).iter().any(|token| texts.contains(&token.text))
    }

    /// Whether it points to OpenCL's local memory, which a launch gives no argument for.
    pub fn is_local(&self) -> bool {
        self.has(&["__local", "local"]) && self.has(&["*"]) && self.name != "local"
    }
}

impl Signature {
    /// `None` if a conditional or a macro hides the parameters.
    pub(super) fn new(reading: &Reading, kernel: &Item, template_arguments: &str) -> Option<Self> {
        let list = kernel.parameters.clone()?;
        let all = &reading.preprocessed.tokens;
        let name = *kernel.names.first()?;
        let is_named_twice = (kernel.tokens.start..name).any(|at| reading.text(at) == reading.text(name));
        let span = all[name].origin.start..all[list.end].origin.end;
        if is_named_twice
            || kernel.names.len() > 1
            || reading.preprocessed.listing.has_conditional_within(&span)
        {
            return None;
        }
        let tokens = reading.view(list);
        let body = reading.view(kernel.body.clone()?);
        let arguments = TemplateArguments::new(reading, kernel, template_arguments);
        let mut parameters = Vec::new();
        for tokens in split_list(&tokens).into_iter().filter(|tokens| spell(tokens) != "void") {
            parameters.push(parameter(reading, tokens, &body, &arguments)?);
        }
        parameters.sort_by_key(Parameter::is_local);
        let place = reading.place(kernel.tokens.start).clone();
        Some(Self { place, parameters })
    }

    /// Whether a launch is prepared alike for the two.
    pub fn agrees_with(&self, other: &Self) -> bool {
        fn essence(signature: &Signature) -> impl Iterator<Item = (&str, Binding)> {
            signature.parameters.iter().map(|parameter| (&*parameter.name, parameter.binding))
        }
        essence(self).eq(essence(other))
    }
}

fn parameter(
    reading: &Reading,
    tokens: &[Token],
    body: &[Token],
    arguments: &TemplateArguments,
) -> Option<Parameter> {
    let lexeme = |token: &Token| &reading.preprocessed.tokens[token.start].lexeme;
    let declaration = tokens.split(|token| token.text == "=").next()?;
    let mut is_deduced = false;
    for token in declaration {
        let mut meanings = vec![token.text];
        if lexeme(token).certainty == Certainty::Unknown {
            meanings.extend(reading.outline.macros.meanings(&reading.preprocessed.listing, token.text));
        }
        // Such a macro may stand for several parameters, or for none.
        if meanings.len() > 1
            && (meanings.contains(&",") && !meanings.contains(&"<") || declaration.len() == 1)
        {
            return None;
        }
        is_deduced |= meanings.contains(&"auto") || arguments.is_deduced(token.text);
    }
    let name = declared_name(declaration);
    let without_name = Vec::from_iter(declaration.iter().filter(|token| Some(token.start) != name).copied());
    let element = array_element(declaration);
    let binding = match element {
        Some(element) if element.iter().all(|token| lexeme(token).certainty != Certainty::Made) => {
            Binding::Array
        }
        _ if is_deduced => Binding::Deduced,
        _ => Binding::Declared,
    };
    let type_text = arguments.substitute(element.unwrap_or(&without_name));
    let name = name.map_or("", |at| reading.text(at));
    let stated_rank = without_name.windows(3).find(|part| part[0].text == "," && part[2].text == ">");
    let first_use = body.windows(2).position(|pair| pair[0].text == name && pair[1].text == "(");
    let used_rank = first_use.map(|at| body[at + 2..].split_at(skip_group(body, at + 1) - at - 2).0);
    let used_rank = used_rank.map(|indices| split_list(&indices[..indices.len().saturating_sub(1)]).len());
    Some(Parameter {
        name: name.to_owned(),
        text: written(tokens.iter().map(lexeme)),
        place: reading.place(tokens.first()?.start).clone(),
        binding,
        ty: Spelling::new(&tokenize(&type_text)),
        type_text,
        rank: used_rank.or(stated_rank.and_then(|part| part[1].text.parse().ok())).unwrap_or(1),
    })
}

/// The offset of the name in a parameter's declaration, if it has one.
fn declared_name(declaration: &[Token]) -> Option<usize> {
    let mut last_name = None;
    let mut has_type = false;
    let mut at = 0;
    while let Some(token) = declaration.get(at) {
        let is_enclosed = token.text == "(" && declaration.get(at + 1).is_some_and(|next| next.text == "*");
        let end = skip_group(declaration, at);
        if is_enclosed {
            let mut names = declaration[at..end].iter().filter(|token| token.kind == Kind::Word);
            return names.rfind(|token| !is_keyword(token.text)).map(|token| token.start);
        }
        if token.kind == Kind::Word && !is_keyword(token.text) && has_type {
            last_name = Some(token.start);
        }
        match token.text {
            ">" | ">>" | "*" | "&" | "::" => last_name = None,
            "const" | "volatile" | "struct" | "enum" | "class" | "__grid_constant__" => {}
            _ => has_type = true,
        }
        at = end;
    }
    last_name
}

/// The `T` of a `matog::Array<T>`.
fn array_element<'a, 'b>(declaration: &'b [Token<'a>]) -> Option<&'b [Token<'a>]> {
    let auto = declaration.iter().position(|token| token.text == "auto")?;
    let open =
        declaration[..auto].windows(2).position(|pair| pair[0].text == "Array" && pair[1].text == "<")? + 1;
    // The `>>` that closes two lists is written again as one `>`.
    match declaration[auto - 1].text {
        ">" => split_list(&declaration[open + 1..auto - 1]).first().copied(),
        ">>" => Some(&declaration[open + 1..auto]),
        _ => None,
    }
}

/// The values that a kernel's name gives the parameters of its template.
pub(super) struct TemplateArguments {
    /// Each parameter's name, and its value unless that is deduced.
    values: Vec<(String, Option<String>)>,
}

impl TemplateArguments {
    pub fn new(reading: &Reading, kernel: &Item, given: &str) -> Self {
        let declared = reading.view(kernel.template_parameters.clone().unwrap_or_default());
        let given =
            tokenize(given.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or_default());
        let given = split_list(&given);
        let mut arguments = Self { values: Vec::new() };
        for (index, parameter) in split_list(&declared).into_iter().enumerate() {
            let mut parts = parameter.splitn(2, |token| token.text == "=");
            let (Some([first, .., name]), default) = (parts.next(), parts.next()) else { continue };
            let value = match given.get(index) {
                Some(value) => Some(spell(value)),
                None => default.map(|default| arguments.substitute(default)),
            };
            let is_type = matches!(first.text, "class" | "typename");
            let value = value.map(|value| if is_type { value } else { format!("({value})") });
            arguments.values.push((name.text.to_owned(), value));
        }
        arguments
    }

    fn is_deduced(&self, name: &str) -> bool {
        self.values.iter().any(|(own, value)| own == name && value.is_none())
    }

    /// The text of some tokens, as code outside the template must write it.
    pub fn substitute(&self, tokens: &[Token]) -> String {
        let mut words = Vec::new();
        let mut open_lists = 0;
        for token in tokens {
            let known = self.values.iter().find(|(name, _)| name == token.text);
            let is_last = std::ptr::eq(token, &tokens[tokens.len() - 1]);
            words.push(match known.and_then(|(_, value)| value.as_deref()) {
                Some(value) => value,
                None if is_last && token.text == ">>" && open_lists == 1 => ">",
                None => token.text,
            });
            open_lists += i32::from(token.text == "<") - i32::from(token.text == ">");
        }
        words.join(" ")
    }
}
