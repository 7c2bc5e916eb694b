from ansible_collections.coresplit.aio.plugins.module_utils._formats import hpack
from hypothesis import given
from hypothesis import strategies as st

TEXT = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=126)


def test_the_huffman_example_of_rfc_7541():
    block = bytes.fromhex("828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf")
    assert hpack.decode(block) == {"custom-key": "custom-value"}


def test_table_sizes_and_indexed_names_are_passed_over():
    block = b"\x20\x88\x5f\x10application/grpc\x00\x01a\x7f\x49" + b"x" * 200
    assert hpack.decode(block) == {"a": "x" * 200}


@given(st.dictionaries(TEXT, TEXT, max_size=4))
def test_round_trip(headers):
    assert hpack.decode(hpack.encode(headers)) == headers


@given(st.binary())
def test_any_bytes_decode(block):
    assert isinstance(hpack.decode(block), dict)
