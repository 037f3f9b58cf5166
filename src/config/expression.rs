//! CEL expressions over one object.

use std::{
    str::FromStr,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, Program, Value};

use crate::model::{RawObject, Text};

const VARIABLES: [&str; 3] = ["metadata", "spec", "status"];
/// Bounds the work that one object can cause through nested loops.
const MAX_ITERATIONS: u64 = 100_000;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    environment.set_options(cel::RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

#[derive(Clone, Debug)]
pub struct Expression {
    pub source: Text,
    program: Arc<Program>,
    variables: Vec<&'static str>,
}

impl Expression {
    /// Converts only the parts of `object` that `expressions` use. An absent part is an empty map, so that `has` works.
    pub fn context<'a>(expressions: impl Iterator<Item = &'a Self> + Clone, object: &RawObject) -> Context<'static, 'static> {
        context(|name| {
            let is_used = expressions.clone().any(|expression| expression.variables.contains(&name));
            if is_used { object.value(name) } else { serde_json::Value::Null }
        })
    }

    /// False if it reads a field that is absent.
    pub fn holds(&self, context: &Context) -> bool {
        matches!(self.program.execute(context), Ok(Value::Bool(true)))
    }

    pub fn text(&self, context: &Context) -> Option<String> {
        if let Ok(Value::String(text)) = self.program.execute(context) { Some(text.to_string()) } else { None }
    }
}

fn context(part: impl Fn(&'static str) -> serde_json::Value) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    for name in VARIABLES {
        let value = part(name);
        context.add_variable_from_value(name, convert(if value.is_null() { serde_json::json!({}) } else { value }));
    }
    context
}

/// Whole numbers become `int`, as in Kubernetes' own CEL; serde would make them `uint`.
fn convert(value: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(mut fields) => {
            // YAML turns a condition's unquoted True into a boolean.
            if let Some(holds) = fields.get("status").and_then(Json::as_bool).filter(|_| fields.contains_key("type")) {
                fields.insert("status".into(), if holds { "True" } else { "False" }.into());
            }
            fields.into_iter().map(|(key, value)| (key, convert(value))).collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let program = ENVIRONMENT.compile(source).map_err(|errors| format!("this is not valid CEL: {errors}"))?;
        // CEL has no checker here, but a run on an empty object finds the names that can never resolve.
        if let Err(cel::ExecutionError::UndeclaredReference(name)) = program.execute(&context(|_| serde_json::Value::Null)) {
            return Err(format!("CEL knows no {name:?}; the variables are metadata, spec and status"));
        }
        let variables = VARIABLES.into_iter().filter(|name| source.contains(name)).collect();
        Ok(Self { source: source.trim().into(), program: Arc::new(program), variables })
    }
}
