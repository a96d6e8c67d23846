"""The rules that OpenAI publishes for a schema in strict mode."""

_UNSUPPORTED = {"allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}


def _faults(node):
    if not node.keys() & {"type", "anyOf", "$ref"}:
        yield "schema must have a 'type' key"
    if "$ref" in node and len(node) > 1:
        yield "$ref cannot have other keywords"
    yield from (f"'{keyword}' is not permitted" for keyword in node.keys() & _UNSUPPORTED)
    fields = node.get("properties", {})
    if node.get("type") == "object":
        if node.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        if set(node.get("required", [])) != set(fields):
            yield "'required' must include every key in properties"
    items = [node["items"]] if "items" in node else []
    for child in (*fields.values(), *node.get("$defs", {}).values(), *node.get("anyOf", []), *items):
        yield from _faults(child)


def strict_mode_faults(schema):
    if schema.get("type") != "object":
        yield "the root must be an object"
    yield from _faults(schema)
