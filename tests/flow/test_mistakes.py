"""Each mistake is refused at the user's own line, which the text marks with HERE."""

import re

import pytest
from flows import HEAD, compile_text

from nictune.harness.errors import InputError

ECHO = """
flow = Flow()
flow.fields(n="int", key=Bytes(8), value=Bytes(8), link="char *", extra="int")
echo = flow.element("echo", "pkt->answer = pkt->request;")
"""
WIRED = "flow.from_net >> a >> echo >> flow.to_net\n"
SPLIT = WIRED + "flow.segment(NIC, flow.from_net)\nflow.segment(CPU, echo)\n"


def body(text, *, more="", wiring=WIRED):
    return f'{ECHO}a = flow.element("a", r"""\n{text}\n"""{more})\n{wiring}'


def cached(
    *,
    get="pkt->value = pkt->key;",
    put="*table = pkt->value.len;",
    after="",
    policy="write-through",
    tail="",
):
    return f'''{ECHO}
flow.state("table", "int", by="key")
cache = flow.cache(key="key", value="value", policy="{policy}")  # CACHE
a = flow.element("a", """
    pkt->key = pkt->value = pkt->request;
    pkt->extra = 1;
    if (pkt->request.len) get();
    set();""", outputs=["get", "set"])
get = flow.element("get", "{get}")
put = flow.element("put", "{put}")
last = flow.element("last", "{after}")
flow.from_net >> a
a.get >> cache.get_start >> get >> cache.get_end >> last >> echo >> flow.to_net
a.set >> cache.set_start >> put >> cache.set_end >> last
{tail or "flow.segment(NIC, flow.from_net, cache); flow.segment(CPU, get, put)"}
'''


MISTAKES = {
    # Wiring
    "the port a.no is not connected": ECHO
    + 'a = flow.element("a", "if (pkt->request.len) yes(); no();", outputs=["yes", "no"])  # HERE\n'
    + "flow.from_net >> a\na.yes >> echo >> flow.to_net",
    "a has no input": body("", wiring="a >> echo\nflow.from_net >> echo >> flow.to_net").replace(
        'a = flow.element("a", r"""', 'a = flow.element(  # HERE\n"a", r"""'
    ),
    "a has no port oops; it has: out": body("", wiring="a.oops >> echo  # HERE"),
    "a.out is connected already": body("", wiring=WIRED + "a >> flow.to_net  # HERE"),
    "has no loops": body("", wiring="flow.from_net >> a >> echo\necho >> a  # HERE"),
    "channel 0 of this queue leads nowhere": body(
        "", wiring="flow.from_net >> a\na >> Queue()  # HERE"
    ),
    "nothing leads into channel 1": body(
        "", wiring="q = Queue(2)  # HERE\nflow.from_net >> q[0] >> a >> echo >> flow.to_net"
    ),
    "a.out gives \\(int\\), but echo takes \\(\\)": body(
        "out(1);", more=', outputs={"out": "int"}', wiring=WIRED[:-1] + "  # HERE"
    ),
    "a.out gives \\(char \\*\\), but b takes \\(long\\)": body(
        'out("");',
        more=', outputs={"out": "char *"}',
        wiring='b = flow.element("b", "", takes={"x": "long"})\n'
        "flow.from_net >> a\na >> b  # HERE\nb >> echo >> flow.to_net",
    ),
    "to_net answers a client": ECHO + "flow.from_app >> echo >> flow.to_net  # HERE",
    # Python
    "NameError: name 'b' is not defined": ECHO + "flow.from_net >> b  # HERE",
    "invalid syntax": ECHO + "flow.from_net >>> echo  # HERE",
    "cores must be from 1 to 16, not 0": ECHO + "flow.segment(CPU, echo, cores=0)  # HERE",
    "cannot be called echo, which is taken": ECHO + 'flow.element("echo", "")  # HERE',
    # C
    "'oops' undeclared": body("int fine = 1;\n\nfine = oops; // HERE"),
    "'pkt' has no member named 'm'": body("pkt->m = 1; // HERE"),
    "implicit declaration of function 'other'": body("\nother(); // HERE"),
    "unknown type name 'u33'": ECHO
    + 'flow.fields(m="u33")  # HERE\nflow.from_net >> echo >> flow.to_net',
    "nope.h: No such file": "flow = Flow('''\n#include <nope.h> // HERE\n''')\n"
    + ECHO.replace("flow = Flow()", "")
    + "flow.from_net >> echo >> flow.to_net",
    "needs an r": ECHO + 'a = flow.element("a", \'const char *end = "\\n";\')  # HERE\n' + WIRED,
    "can reach its end, but must call one of": body(
        "if (pkt->request.len)\n    yes(); // HERE", more=', outputs={"yes": "int"}', wiring=WIRED
    )
    .replace("yes();", "yes(1);")
    .replace('request;")', 'request;", takes={"x": "int"})'),
    "a returns, but must call": body("if (pkt->request.len)\n    return 0; // HERE"),
    "use pkt only as": body("int n = 0;\nmemset(pkt, n, 1); // HERE"),
    "calls outlasts packets": body(
        "static const int one = 1;\nstatic int calls; // HERE\ncalls += one;"
    ),
    "use `scratch`": body("char text[4] = {0};\npkt->key = nt_bytes(text + 1, 2); // HERE"),
    "points into pkt->n, which echo changes": body(
        "pkt->n = 1;\npkt->key = nt_bytes(&pkt->n, 1); // HERE"
    ).replace("request;", "key; pkt->n = 2;"),
    "hook outlasts packets; make it \\*const": body(
        "static int (*const fine[1])(const char *text);\nstatic int (*hook)(int); // HERE"
    ),
    "do not pair up": body("if (1) { // }").replace(
        'a = flow.element("a", r"""', 'a = flow.element("a", r"""// HERE'
    ),
    "'late' undeclared": ECHO
    + 'import textwrap\na = flow.element("a", textwrap.dedent("""\\\n'
    + '    ;\n    late; // HERE\n"""))\n'
    + WIRED,
    "a zero byte": ECHO + "a = flow.element('a', 'char end = \\'\\0\\';')  # HERE",
    # Fields
    "a reads pkt->extra before": body(
        "(void)memcmp(&pkt->extra, scratch, 1); // HERE", more=", scratch=1"
    ),
    "a reads pkt->n before it is written, on from_net >> a": body(
        "if (pkt->request.len)\n    pkt->n = 1;\npkt->n++; // HERE"
    ),
    "to_net reads pkt->answer before": body(
        "", wiring="flow.from_net >> a\na >> flow.to_net  # HERE"
    ),
    "the steering reads pkt->key": body(
        "",
        wiring=WIRED
        + 'flow.segment(CPU, flow.from_net)\nflow.segment(CPU, echo, cores=2, by="key")  # HERE',
    ),
    "link holds a pointer": body(
        "pkt->link = NULL;", wiring=SPLIT.replace("to_net", "to_net  # HERE")
    ).replace("request;", "request; (void)pkt->link;"),
    "deep holds a pointer": body(
        "pkt->deep = (outer){0};", wiring=SPLIT.replace("to_net", "to_net  # HERE")
    )
    .replace("request;", "request; (void)pkt->deep;")
    .replace(
        "Flow()",
        'Flow("typedef struct { struct nt_bytes two[2]; } outer;"); flow.fields(deep="outer")',
    ),
    # State and placement
    "echo uses total on the CPU, and a on the NIC": body("++*total;", wiring=SPLIT)
    .replace('request;")', 'request; --*total;")  # HERE')
    .replace("Flow()", 'Flow(); flow.state("total", "int")'),
    "never pass the NIC's cores": body(
        "", wiring=WIRED + "flow.segment(CPU, flow.from_net)\nflow.segment(NIC, a)  # HERE"
    ),
    "it is open where from_net runs": body(
        "", wiring=WIRED[:-1] + "  # HERE\nflow.segment(NIC, a)"
    ),
    "3 instances need as many cores": body(
        "",
        wiring="q = Queue(instances=3)  # HERE\nflow.from_net >> q >> a >> echo >> flow.to_net\n"
        "flow.segment(CPU, flow.from_net); flow.segment(CPU, a, cores=2)",
    ),
    # The cache
    "get reads pkt->extra, but of this query": cached(
        get="pkt->value = nt_bytes(NULL, pkt->extra); // HERE"
    ),
    "put reads pkt->extra, but of this query": cached(put="*table = pkt->extra; // HERE"),
    "not in the cache's value": cached(
        get="pkt->value = pkt->key; pkt->extra = 2; // HERE", after="(void)pkt->extra;"
    ),
    "get may write pkt->extra": cached(
        get="pkt->value = pkt->key; memset(&pkt->extra, 0, 1); // HERE", after="(void)pkt->extra;"
    ),
    "put may write pkt->value": cached(put="memset((char *)&pkt->value, 0, 1); // HERE"),
    "without having written pkt->value": cached(get="").replace("CACHE", "HERE"),
    "it must reach set_end": cached(put="if (*table) drop(); // HERE"),
    "behind the cache's back": cached(after="*table = 0; // HERE"),
    "write-back answers before that": cached(
        put="pkt->extra = *table; // HERE", after="(void)pkt->extra;", policy="write-back"
    ),
    "the cache needs one segment, and its get and set one other": cached(tail="pass").replace(
        "CACHE", "HERE"
    ),
    "the cache needs one segment with one core": cached(
        tail="flow.segment(NIC, flow.from_net, cache, cores=2)  # HERE\nflow.segment(CPU, get, put)"
    ),
    "several cores must be steered by key": cached(
        tail="flow.segment(NIC, flow.from_net, cache)\nflow.segment(CPU, get, put, cores=2)  # HERE"
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_refused_at_its_line(tmp_path, words):
    path = tmp_path / 'my "app".py'
    with pytest.raises(InputError, match=words) as caught:
        compile_text(tmp_path, MISTAKES[words], path.name)
    (line,) = (n for n, text in enumerate(path.read_text().split("\n"), 1) if "HERE" in text)
    assert str(caught.value).startswith(f"{path}:{line}: ")


@pytest.mark.parametrize("policy", ["off", "write-through", "write-back"])
def test_the_flow_that_the_cases_spoil_is_sound(tmp_path, policy):
    assert compile_text(tmp_path, cached(policy=policy)).plan.design.policy == policy


def test_an_error_in_an_imported_file_names_that_file(tmp_path):
    (tmp_path / "parts.py").write_text(HEAD + body("\n\noops;"))
    with pytest.raises(InputError, match=re.escape(f"{tmp_path}/parts.py:9: 'oops'")):
        compile_text(tmp_path, "from parts import flow")
    (tmp_path / "parts.py").write_text(HEAD + body(""))
    assert "a" in compile_text(tmp_path, "from parts import flow").graph.nodes


@pytest.mark.parametrize(
    ("code", "crosses"),
    [
        ("memcpy(&pkt->pair, pkt->request.data, 8);", ["pair"]),
        ("pkt->pair.left = 1; pkt->pair.tag[2] = offsetof(struct pair, tag);", ["pair"]),
        ("if (pkt->request.len > 4) memset(pkt->pair.tag, 1, 4); else drop();", ["pair"]),
        ("pkt->pair = ({ __typeof__(1) n = 2; assert(n); (struct pair){n}; });", ["pair"]),
        ('strcpy((char *)pkt->pair.tag + 1, "a");', ["pair"]),
        (
            "char c[4] __attribute__((aligned(16))) = {0};"
            "if (*c) abort(); else pkt->pair.left = 1;",
            ["pair"],
        ),
        ("pkt->pair = (struct pair){RTE_MIN(pkt->request.len, 4U)}; pkt->n = 3;", ["pair"]),
    ],
)
def test_a_struct_may_be_filled_in_parts_and_by_macros(tmp_path, code, crosses):
    prelude = (
        "#include <assert.h>\n#include <rte_common.h>\nstruct pair { int left; char tag[4]; };"
    )
    text = body(code, wiring=SPLIT).replace("pkt->request;", "nt_bytes(NULL, pkt->pair.left);")
    text = text.replace("Flow()", f'Flow({prelude!r}); flow.fields(pair="struct pair")')
    assert list(next(iter(compile_text(tmp_path, text).plan.channels.values())).atoms) == crosses


KEYED = """
flow = Flow("#define CELL(x, y, w) ((x) + (y) * (w))")
flow.fields(word="char[4]")
flow.state("seen", "int[9]", by="word")
a = flow.element("a", "memset(pkt->word, 1, 4); out(5);", outputs={{"out": "int"}})
b = flow.element("b", "{}; pkt->answer = pkt->request;", takes={{"n": "int"}})
flow.from_net >> a >> b >> flow.to_net
flow.segment(CPU, flow.from_net)
flow.segment(CPU, b, cores=2, by="word")
"""


@pytest.mark.parametrize(
    ("code", "sharing", "crosses"),
    [
        ("(*seen)[strnlen(pkt->word, 4)]++", "parted", {"word"}),
        ('(*seen)[*strcpy(pkt->word, \\"\\")]++', "locked", {"word"}),
        ("pkt->word[0] = 0; ++**seen", "locked", {"word"}),
        ("(void)CELL(n, 2, 8); (void)sizeof(*seen)", "parted", {"b__n"}),
    ],
)
def test_state_is_parted_only_while_its_key_stays(tmp_path, code, sharing, crosses):
    plan = compile_text(tmp_path, KEYED.format(code)).plan
    assert plan.sharing == {"seen": sharing}
    assert {*next(iter(plan.channels.values())).atoms} == {"request", "request.len", *crosses}


def test_a_header_beside_the_flow_is_checked_too(tmp_path):
    (tmp_path / "ids.h").write_text("\nstatic unsigned next_id;\n")
    with pytest.raises(InputError, match=re.escape(f"{tmp_path}/ids.h:2: next_id outlasts")):
        compile_text(tmp_path, body("").replace("Flow()", "Flow('#include \"ids.h\"')"))
