# What a filter of jq's has of yq's. These definitions see jq's builtins and the natives, but not each other.
# `_yq(NAME; ARGUMENTS)` runs one of yq's own operators.

def keys: keys_unsorted;
def has($key): has($key)? // false;
def type: tag;
def kind: if type == "object" then "map" elif type == "array" then "seq" else "scalar" end;
def with(target; change): target |= change;
def filter(condition): map(select(condition));
def any_c(condition): any(condition);
def all_c(condition): all(condition);
def explode(f): f |= (tojson | fromjson);
def unique: reduce .[] as $item ([]; if any(. == $item) then . else . + [$item] end);
def sort_keys(f): (f | objects) |= (to_entries | sort_by(.key) | from_entries);
def sortKeys(f): (f | objects) |= (to_entries | sort_by(.key) | from_entries);
def pick(f): . as $whole | try pick(f) catch ($whole | _yq("pick"; [f]));
def omit($keys): _yq("omit"; [$keys]);
def sub($regex; replacement):
  first((try ({} | replacement | strings | select(test("\\$[{0-9]"))) catch empty), null) as $template
  | if $template then _yq("sub"; [$regex, $template]) else gsub($regex; replacement) end;
def _like($pattern): type == "string" and _yq("=="; [$pattern]);

def upcase: _yq("upcase"; []);
def downcase: _yq("downcase"; []);
def to_number: tonumber;
def to_string: tostring;
def to_json($indent): _yq("to_json"; [$indent]);
def to_json: _yq("to_json"; []);
def from_json: fromjson;
def to_yaml($indent): _yq("to_yaml"; [$indent]);
def to_yaml: _yq("to_yaml"; []);
def from_yaml: _yq("from_yaml"; []);
def to_xml: _yq("to_xml"; []);
def from_xml: _yq("from_xml"; []);
def to_props: _yq("to_props"; []);
def from_props: _yq("from_props"; []);
def from_csv: _yq("from_csv"; []);
def from_tsv: _yq("from_tsv"; []);

def strenv($name): null | _yq("strenv"; [$name]);
def env($name): null | _yq("env"; [$name]);
def envsubst: _yq("envsubst"; []);
def load($file): load_str($file) | _yq("from_yaml"; []);

def documentIndex: _yq("di"; []);
def document_index: _yq("di"; []);
def di: _yq("di"; []);
def fileIndex: _yq("fi"; []);
def file_index: _yq("fi"; []);
def fi: _yq("fi"; []);
def filename: _yq("filename"; []);
def splitDoc: _yq("split_doc"; []);
def split_doc: _yq("split_doc"; []);
def _documents: range(null | _yq("count"; [])) as $position | null | _yq("document"; [$position]);
