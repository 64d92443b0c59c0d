"""Queries in Chinese, Japanese and German, with the default model, which knows only English."""

import pytest

from afterword.search.languages import search_terms

# Each note, with a question that shares a word or two with it.
NOTES = {
    "chinese": {
        "金额一律用整数分存储，不用浮点数。": "我们是怎么表示金额的？",
        "每周二通过蓝绿流水线发布新版本。": "什么时候可以发布到生产环境？",
        "缓存失效是因为键里少了租户编号。": "为什么缓存总是出问题？",
        "测试在午夜失败，原因是时区没有固定。": "时区的问题后来是怎么解决的？",
        "为什么我们总是在这个时候说，后来是怎么做的？": "",
    },
    "japanese": {
        "金額は浮動小数点ではなく整数で保存する。": "金額ってどうやって持ってるんだっけ？",
        "リリースは毎週火曜日に自動で行われる。": "リリースの手順はどうなってるんだっけ？",
        "キャッシュのキーにテナント番号が抜けていた。": "キャッシュがおかしかったのはなぜだっけ？",
        "深夜にテストが落ちる原因は時差だった。": "テストが落ちたのはどうしてだっけ？",
        "それってどうしてそうなってるんだっけ？なぜだっけ？": "",
    },
    "german": {
        "Beträge werden als ganze Cent gespeichert, nie als Gleitkommazahl.": "Wie stellen wir die Beträge dar?",
        "Jeden Dienstag geht ein Release über die Pipeline hinaus.": "Wann ist bei uns das nächste Release?",
        "Im Schlüssel für den Zwischenspeicher fehlte der Mandant.": "Warum war der Zwischenspeicher nicht richtig?",
        "Um Mitternacht scheitern Tests wegen der Zeitzone.": "Was haben wir mit der Zeitzone gemacht?",
        "Warum haben wir das nicht gemacht, und wie war das bei uns?": "",
    },
}


@pytest.mark.parametrize("language", NOTES)
def test_a_shared_word_wins_over_a_text_that_only_sounds_alike(inside, model, language):
    inside.reopen(embedding="local", embedding_model=str(model))
    for note in NOTES[language]:
        inside.remember(note)
    inside.settle()
    wanted = {question: note for note, question in NOTES[language].items() if question}

    assert {question: inside.found(question)[0] for question in wanted} == wanted


def test_grammar_is_left_out_only_in_its_language_and_if_something_is_left():
    assert search_terms("Warum ist der Cache leer?") == search_terms("cache leer")
    assert "die" in search_terms("why did the worker die during the bidding war?")
    assert search_terms("発行されたのは") == ["発行"]
    assert search_terms("ねこ") == ["ねこ"]
