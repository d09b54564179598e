"""Where the user lives and comes from."""

from cerne.speech import lexicon, values
from cerne.speech.traits.trait import EM, FROM, I_AM, I_DID, WE, Trait
from cerne.speech.values import either, one_of

_LIVES = rf"""
    (?:moro|moramos|resido|residimos|a gente mora) (?:sozinh[oa] |eh )?(?:(?:ha|faz) \S+ (?:anos?|meses) )?{EM}
    (?:estou|estamos|continuo|sigo|a gente esta)(?: de volta| de novo)? (?:morando|residindo|vivendo) {EM}
    (?:(?:volt|pass|comec)(?:ei|amos) a|acabei \w+ndo(?: a)?|vim|fui|viemos|fomos) (?:morar|residir|viver) {EM}
    (?:estou|estamos) de casa nova {EM}|fixei residencia {EM}
    (?:minha casa|minha residencia) (?:eh?|fica) {EM}
    {WE} (?:live|reside)(?: alone| here| out| up| down| over)? (?:in|at|on)|{WE} settled in|my home is in
    (?:{I_AM} |^)(?:living|based|located|settled) (?:in|at|out of)|(?:i|we) have been living in
    (?:i|we) have lived in(?= (?:\S+ ){{1,3}}(?:since|for|all my life))
"""
_MOVED_HOUSE = rf"""
    (?:me mudei|nos mudamos|acabei de me mudar|acabamos de nos mudar|acabei me mudando)(?: \S+){{0,4}}? para
    (?:minha|nossa) mudanca para(?= (?:\S+ ){{1,3}}(?:foi|aconteceu|terminou) (?!adiada|cancelada))
    (?:fiz|fizemos|terminei) (?:a|minha|nossa) mudanca para
    {I_DID}relocated{FROM} to|{I_DID}(?:moved house|made the move){FROM} to
"""
_MOVED = rf"""
    (?:mudei|mudamos|a gente (?:se )?mudou|acab(?:ei|amos) de mudar)(?: de vez| de volta)?{FROM}(?: ,)? para
    {I_DID}moved(?: back| out| over| here| up| down)?{FROM}(?: \S+ (?:week|month|year))? to
"""
_AND_NO_MORE = f"[.!] |$|(?:mes|ano) passado |em {lexicon.MONTHS} "
_AND_STAY = "(?:,|e) (?:moro|estou morando) (?:aqui|la)"
_ANY_HOME = _LIVES + _MOVED_HOUSE + _MOVED

TRAITS = (
    Trait(
        "city",
        ("cidade", "city"),
        values.place,
        nouns="cidade, city",
        said=_LIVES + _MOVED_HOUSE,
        said_if={
            values.likely_place: rf"""{_MOVED}
                acabei voltando para|{I_DID}ended up moving(?: back)? to|(?:minha cidade|meu lar) passou a ser
                {I_DID}bought a (?:house|home|flat|place) in(?= (?:\S+ ){{1,3}}and moved)
                vivo {EM}|(?:^|(?<=, ))home is|my new home is
                (?:estou {EM}|{I_AM} in)(?= (?:\S+ ){{1,4}}[,-] (?:me mudei|mudei|mudamos|(?:i |we )?moved) )
                (?:voltei|voltamos|vim|viemos) para(?= (?:\S+ ){{1,3}}de vez)|(?:voltei|vim) de vez para
                (?:{I_AM} back in|estou de volta (?:a|em))(?= (?:\S+ ){{1,3}}(?:for good|permanently|de vez))
                moro (?:n[oa]|em uma?|numa?) (?:\S+ ){{1,4}}(?:de|em)
                i live in (?:an?|the) (?:\S+ ){{1,3}}(?:in|of)|i live in downtown
                (?:i|we) call(?= (?:\S+ ){{1,3}}home (?:[,.!] |$))
                (?:retornei|voltei|vim|fui|me transferi|fui transferid[oa]) (?:a|para)(?= (?:\S+ ){{1,3}}{_AND_STAY})
            """,
            one_of(f"{lexicon.CITIES}(?= (?:{_AND_NO_MORE}))"): "^(?:voltei|voltamos) para",
        },
        ended={
            values.likely_place: """
                sai de|(?:me mudei|fui embora) d[eoa]|i(?: have)? (?:left|moved (?:out of|away from))
            """,
            one_of(lexicon.CITIES): "sai d[oa]",  # "saí da Alfa" is a job
        },
        changed="""
            me mudei|nos mudamos|(?:mudei|mudamos|troquei) de (?:cidade|casa|estado)|fiz (?:a|minha) mudanca
            (?:(?:i|we)(?: have)? |^)(?:moved|relocated)(?= (?:[,.!:-] |and |last |again |house |cities ))
        """,
        denied="moro la|i live there",
        asked="""
            onde (?:voce )?(?:mora|reside)|(?:qual|que) cidade (?:voce )?(?:mora|esta|eh|fala)|voce (?:ainda )?mora em
            where (?:do you live|are you (?:based|located))|(?:what|which) city (?:do you live|are you in)
            do you (?:still )?live in
        """,
    ),
    Trait("country", ("país", "country"), values.country, nouns="country", said=_ANY_HOME),
    Trait(
        "hometown",
        ("origem", "hometown"),
        either(values.likely_place, values.country),
        nouns="cidade natal, hometown",
        said=f"sou (?:natural )?de|nasci {EM}|i am (?:originally )?from|i (?:was born|grew up) in",
        asked="de onde voce eh|where are you from",
    ),
    Trait(
        "address",
        ("endereço", "address"),
        values.address,
        nouns="endereco(?: de (?:entrega|cobranca))?, morada, (?:home |shipping |delivery |mailing |billing )?address",
        said=_ANY_HOME,
        asked="endereco da sua casa|onde (?:voce )?mora|where do you live",
    ),
    Trait(
        "postal_code",
        ("CEP", "postal code"),
        values.postal_code,
        nouns="cep, codigo postal, zip(?: code)?, post(?:al )?code",
        said="(?:^|(?<=, )|e )(?:o )?cep(?: daqui| de casa)?(?: eh?)?",
    ),
    Trait(
        "time_zone",
        ("fuso horário", "time zone"),
        one_of(r"[a-z]+/[a-z_]+|(?:utc|gmt)\S*|[ecmp][sd]?t|cest?|brt|ist|jst|pacific|eastern|central"),
        nouns="fuso(?: horario)?, time ?zone",
    ),
)
