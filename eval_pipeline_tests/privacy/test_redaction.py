import hashlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from stdnum import luhn

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.privacy import name_model, scrubbing
from eval_pipeline.privacy.bert import TokenClassifier
from eval_pipeline.privacy.redaction import Redactor

KEY = b"key"
TOKEN = r"\[[a-z]+-[a-p]{8}\]"
redactor = Redactor(KEY, [r"CUST-\d+"])

PERSONAL = [
    "mail «jo.bloggs+cars@example.co.uk» now",
    "try «jo dot bloggs at example dot com»",
    "ring «07700 900123»",
    "«+44 7700 900123»",
    "«+44 (0)20 7946 0958» is the office",
    "«(415) 555-0132»",
    "«1-415-555-0132»",
    "«4155550132»",
    "«06 39 98 12 34»",
    "Tel:«07700900456»",
    "whatsapp:«+447700900123»",
    "card «4111 1111 1111 1111» 12/27 cvv «123»",
    "card no.«4222222222222222»",
    "for this order: «4111 1111 1111 1111»",
    "«378282246310005»",
    "pay «GB29 NWBK 6016 1331 9268 19» today",
    "my password is «hunter2»",
    "password «hunter2»",
    "password is '«correct horse battery»'",
    "key «AKIAIOSFODNN7EXAMPLE»",
    "Authorization: Bearer «abcdef0123456789»",
    "Authorization: Basic «dXNlcjpwdw==»",
    "SECRET_KEY=«abcxyz»",
    "accessToken: «tokxyz»",
    "I live at «12 Acacia Avenue»",
    "«12 acacia avenue»",
    "deliver to «flat 2, 9 willow close» please",
    "«Hauptstraße 5»",
    "near «SW1A 1AA»",
    "at «ec1v 9lb»",
    "NI number «QQ 12 34 56 C»",
    "it is «99999999R»",
    "my ssn is «078-05-1120»",
    "passport number «X7712340»",
    "born on «3 March 1985»",
    "from «203.0.113.42» and «2001:db8::8a2e:370:7334»",
    "My name is «Jo» «Bloggs»",
    "my name is «priya» «raman» and I need help",
    "hi its «dave» here wheres my order",
    "Kind regards,\n«Anneliese» «Vogt»\nSenior Buyer",
    "Thanks,\n«SessionGrade»",
    "I spoke to «Oluwaseun» yesterday and he said «Maria» would call",
    "PLEASE CALL «JOHN» «FAIRWEATHER» ASAP",
    "Booking for Mrs «O'Connell» and Dr. «van» «der» «Merwe»",
    "1041,«617-555-0121»,88.40",
    "«sam(at)example.com»",
    "my bank details are «40-47-84 70872490»",
    "login «kmbeki77 / Winter2026!»",
    "Address: «The Old Forge, Tinker's Lane», Ludlow",
    "«3 Badgers Holt», Ludlow «SY8 9ZZ»",
    "Sorry about that, «Charlotte».",
    "for my nan «maureen»",
    "Speak soon\n«Fi» x",
    "username «bluefinch password marmalade»",
    "?phone=«%2B14155550117»&page=2",
    "Best regards\n«Olumide» «Fashola»\nTel. below",
    "/reset?token=«b7e1example90cd»&lang=en",
    "ref «CUST-884211»",
]
ORDINARY = [
    "Diesel from £7,000 to £20,000",
    "V00012 and V123456789",
    "on 2027-01-03T10:00:00+00:00 or 01/02/2027 10:30",
    "order A1001 x 12000 miles",
    "where is 4006381333931",
    "order 4155550132",
    "9400 1000 0000 0000 0000 00",
    "the number on my confirmation email is 6045550175",
    "sent on Tue, 22 Dec 2026 for 1,204,500,300",
    {"name": "Yeti Rambler", "sku": "YR-20"},
    "VIN 1HGCM82633A004352",
    "550e8400-e29b-41d4-a716-446655440000",
    "version 10.0.19.1",
    "my reservation ID is LU15PA, or perhaps PUNERT",
    "2019 Range Rover Sport 4 wheel drive",
    "i want a skoda octavia or a kia ceed in milton keynes",
    "the Calvin Klein jeans in blue",
    "I forgot my password and the reset link is broken",
    "Hi there, please mark it as done and send the bill",
    {"make": "Mercedes", "town": "Harlow", "id": 4155550132, "input_tokens": 12, "address_verified": "today"},
    {"product": {"name": "Tommy Hilfiger"}, "reply": "Tommy Hilfiger is in stock"},
    '{"price":12995,  "mileage":40000}',
]
FRAGMENTS = [re.sub("[«»]", "", each) for each in PERSONAL] + [each for each in ORDINARY if isinstance(each, str)]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=3).map(" ".join)
keys = st.sampled_from(["name", "customer", "first_name", "card", "dob", "sku", "make", "note", "a@example.com"])
values = st.recursive(
    texts | st.integers() | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=6,
)


def shape(value):
    if isinstance(value, dict):
        return {at: shape(each) for at, each in enumerate(value.values())}
    if isinstance(value, list):
        return [shape(each) for each in value]
    return value if value is None or isinstance(value, bool) else "text or number"


@pytest.mark.parametrize("marked", PERSONAL)
def test_a_personal_value_is_removed_and_the_words_around_it_stay(marked):
    assert re.sub(TOKEN, "~", redactor.together(re.sub("[«»]", "", marked))) == re.sub("«.*?»", "~", marked)


@pytest.mark.parametrize("value", ORDINARY, ids=str)
def test_ordinary_values_stay(value):
    assert redactor.together(value) == value


@pytest.mark.parametrize(
    "result",
    [
        {"customer": {"name": "Table"}},
        {"name": "Table", "email": None},
        {"requester": "Sunny Table"},
        {"line1": "Table"},
        {"address_line_1": "Table"},
        {"shippingAddress": {"lines": ["Table"]}},
        {"body": '{"surname": "Table"}'},
        json.dumps(json.dumps({"surname": "Table"})),
        "User(first_name='Table')",
        '{"surname": "Table", "cut sho',
    ],
    ids=str,
)
def test_a_personal_field_at_any_depth_is_removed_everywhere(result):
    assert "Table" in str(redactor.together({"reasons": ["Table was said"]}))
    assert "Table" not in str(redactor.together({"turns": [[result]], "reasons": ["Table was said"]}))


def test_numbers_and_keys_are_removed_too():
    value = [{"card": 4111111111111111, "phone": 7700900999, "x": 5555555555554444}, {"jo@example.com": 7700900999}]
    assert not re.search(r"\d|@", json.dumps(redactor.together(value)))


def test_a_repeated_key_in_json_text_hides_nothing():
    assert "example" not in redactor.together('{"note": "jo@example.com", "note": "none"}')


def test_a_name_that_is_also_a_word_leaves_keys_and_grammar_alone():
    value = {"turns": [{"first_name": "Will", "last_name": "Price", "price": 1}, "I will check the price, Will"]}
    [fields, reply] = redactor.together(value)["turns"]
    assert (fields["price"], reply) == (1, f"I will check the price, {fields['first_name']}")


def test_equal_values_get_equal_tokens_under_one_key_only():
    value = ["Jo@example.com", {"email": "jo@example.com"}, "07700 900123", "+447700900123", "07700 900124"]
    email, field, national, international, other = redactor.together(value)
    assert (email, national) == (field["email"], international) and national != other
    assert Redactor(b"other").together(value)[0] != email


def test_a_value_removed_earlier_is_known_by_its_token():
    earlier = redactor.together({"passport_number": "X7712340"})
    assert redactor.together([earlier, "so X7712340"])[1] == f"so {earlier['passport_number']}"


def test_known_secrets_are_scrubbed(monkeypatch):
    monkeypatch.setattr(scrubbing, "_known", frozenset())
    assert redactor.together("use abc12345") == redactor.together("use ") + redactor.identifier("abc12345")
    scrubbing.remember("abc12345")
    assert redactor.together("use abc12345") == "use [secret]" and redactor.identifier("abc12345") != "abc12345"


def test_a_users_pattern_leaves_tokens_and_the_callers_keys_alone():
    greedy = Redactor(KEY, ["[a-z]+"])
    once = greedy.together({"turns": ["word"]})
    assert re.fullmatch(TOKEN, once["turns"][0]) and greedy.together(once) == once


@given(values)
@example({"make": "near SW1A 1AA my name is priya raman and I need help"})
def test_the_shape_stays_and_a_repeat_changes_nothing(value):
    once = redactor.together(value)
    assert shape(once) == shape(value) and redactor.together(once) == once


@given(st.from_regex(r"4[0-9]{14}", fullmatch=True), st.sampled_from(["", " ", "-"]))
def test_any_card_number_is_removed(start, gap):
    card = gap.join(re.findall("....", start + luhn.calc_check_digit(start)))
    assert re.fullmatch(f"use {TOKEN} please", redactor.together(f"use {card} please"))


@given(st.integers(10**12, 10**13 - 1) | st.uuids() | st.dates() | st.datetimes().map(lambda at: at.isoformat()))
def test_any_long_order_number_uuid_or_date_stays(value):
    assert redactor.together(f"what about {value}?") == f"what about {value}?"


def test_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(Redactor(KEY).together, FRAGMENTS)) == list(map(Redactor(KEY).together, FRAGMENTS))


def test_the_model_reads_a_long_text_whole_and_once(monkeypatch):
    read, probabilities = [], TokenClassifier.probabilities
    monkeypatch.setattr(TokenClassifier, "probabilities", lambda *given: read.append(given) or probabilities(*given))
    text = "We sell the Skoda Octavia in Leeds. " * 200 + "Ask for Ingeborg Halvorsen."
    assert "Halvorsen" not in redactor.together(text) and read
    read.clear()
    Redactor(KEY).together(text)
    assert not read


def test_without_the_model_nothing_is_returned(tmp_path, monkeypatch):
    with pytest.raises(InfrastructureError, match="hf download"):
        Redactor(KEY, model_folder=tmp_path).together("hello")

    def refuse(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(name_model, "_load", name_model._load.__wrapped__)
    with pytest.raises(InfrastructureError, match="no route"):
        redactor.together("hello")


def test_the_model_can_come_from_a_folder(tmp_path):
    for name in name_model.FILES:
        (tmp_path / name).symlink_to(name_model._from_the_hub() / name)
    assert "Ingeborg" not in Redactor(KEY, model_folder=tmp_path).together("Ask Ingeborg about it")


def test_ids_and_pseudonyms_load_no_model():
    script = (
        "import sys; from eval_pipeline.privacy.redaction import Redactor; each = Redactor(b'k');"
        "each.identifier('Jo Bloggs'), each.pseudonym('jo'); sys.exit('onnxruntime' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", script]) == 0


def test_a_pseudonym_is_the_keyed_hash_that_stores_already_hold():
    assert redactor.pseudonym("jo") == hashlib.blake2s(b"jo", key=KEY, digest_size=8).hexdigest()


@pytest.mark.parametrize(
    "text",
    "s s1 bad-12 s_000123 01ARZ3NDEKTSV4RRFFQ69G5FAV 2027-01-03T10:00:00+00:00 20270103-101500 1798970400123".split(),
)
def test_a_harmless_id_stays(text):
    assert redactor.identifier(text) == text


@given(st.uuids(version=4))
def test_any_uuid_stays_as_an_id(value):
    ids = [str(value), value.hex, f"session-{value}"]
    assert list(map(redactor.identifier, ids)) == ids


@pytest.mark.parametrize(
    "text",
    [
        *"whatsapp:+447700900123 447700900123 u-415-555-0132 c4111111111111111 jo@example.com Mr.Smith".split(),
        *"mr-smith priya.raman Priya 203.0.113.4 ../up -rf $(x) CUST-12".split(),
        "jo bloggs",
        "",
    ],
)
def test_any_other_id_becomes_a_token(text):
    assert re.fullmatch(r"session-[\da-f]{24}", redactor.identifier(text))


@given(st.text() | texts)
def test_an_id_is_safe_stable_and_distinct(text):
    once = redactor.identifier(text)
    assert re.fullmatch(r"\w[\w.:+-]*", once, re.A) and redactor.identifier(once) == once
    assert redactor.identifier(f"{text} ") != once
