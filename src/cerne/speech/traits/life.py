"""The user's body, household, tastes and tools."""

from cerne.speech import lexicon, values
from cerne.speech.letters import any_of
from cerne.speech.traits.trait import FROM, I_AM, Trait
from cerne.speech.values import either, one_of

_LETTER_SIZE = "pp|p|m|g|gg|xg|x{0,3}[sl]"
_SIZE = one_of(rf"{_LETTER_SIZE}|small|medium|large|extra large|\d\d?(?:\.5)?(?! (?!shoes|boots)\S+s )")
_SHOES = r"\S+ (?:in )?(?:shoes?|boots?|sneakers)"
_DIET = one_of("vegetarian[oa]?s?|vegan[oa]?s?|pescetarian[oa]?|pescatarian|keto|kosher|halal")
_CONDITION = one_of("""
    diabetic[oa]?|diabetes|celiac[oa]?|hipertens(?:[oa]|ao)|asma|asthma
    cadeirante|surd[oa]|deaf|daltonic[oa]|colou?r-?blind
""")
_EDITOR = one_of("(?:neo|n)?vim|emacs|vs ?code|visual studio(?: code)?|intellij|pycharm|webstorm|sublime|zed|helix")
_SYSTEM = one_of(r"(?:arch )?linux|ubuntu(?: \d\S*)?|debian|fedora|nixos|macos|mac|windows(?: \d+)?(?! to )|wsl2?")
_USES = f"""
    uso|utilizo|estou usando|(?:mudei|migrei|troquei){FROM} para
    i (?:use|run)|i am (?:using|running)|i(?: have)? (?:switched|moved){FROM} to
"""
_HAVE = "(?:tenho|temos|adotei|adotamos|(?:i|we) (?:have|own|adopted|got)(?: got)?)"
_TENHO = "(?:tenho|possuo|descobri|desenvolvi)"
_CALLED = "(?:se chama|chama-se|chama|chamad[oa]|de nome|is called|is named|named|called)"
_COUNT = r"(?:\d|uma?|dois|duas|tres|quatro|cinco|an?|one|two|three|four|five)"


def _companion(name: str, nouns: str, *, single: bool = False, ended: str = "") -> Trait:
    mine, who = "(?:meu|minha|my|our|nosso|nossa)", f"({any_of(nouns)})"
    said = rf"""
        {mine} {who} {_CALLED}
        {_HAVE} {_COUNT} {who}(?: \S+)? (?:que )?{_CALLED}
        nome d[oa] {mine} {who} eh?
        {mine} {who}'s name is
    """
    in_passing = rf"""
        {mine} {who}(?: ,| eh| is)?
        {_HAVE} (?:uma?|an?) {who} ,
    """
    return Trait(
        name,
        ("{}", "{}"),
        values.name,
        single,
        said=said,
        said_if={values.likely_name: in_passing},
        ended={None: ended},
    )


TRAITS = (
    Trait(
        "shoe_size",
        ("calçado", "shoe size"),
        _SIZE,
        nouns="(?:numero|tamanho) de (?:calcado|sapato|tenis), shoe size",
        said=f"calco(?: numero)?|i (?:wear|am|take)(?: a)? size(?= {_SHOES})",
        asked="(?:quanto|numero) (?:voce )?calca",
    ),
    Trait(
        "size",
        ("tamanho", "size"),
        _SIZE,
        nouns=r"tamanho(?: de (?:camis\w+|roupa|calca))?, manequim, (?:t-shirt |shirt |dress |clothing )?size",
        said=f"""
            visto(?: tamanho)?|(?:uso|sou)(?: o)? tamanho|uso(?= (?:{_LETTER_SIZE}) (?:[,.!] |$))
            i (?:usually )?(?:wear|am|take)(?: a)? size(?! {_SHOES})|i (?:usually )?wear
        """,
        asked="(?:qual|que) (?:o )?tamanho (?:voce )?(?:usa|veste)|(?:what|which) size (?:do you wear|are you)",
    ),
    Trait(
        "diet",
        ("dieta", "diet"),
        _DIET,
        nouns="dieta, diet",
        said=f"sou|somos|virei|me tornei|{I_AM}|i(?: have)? (?:went|gone|became|become|been|eat|keep)",
        ended={
            _DIET: "deixei de ser|i (?:stopped being|gave up being)",
            None: "voltei a comer (?:carne|de tudo)|i (?:eat|am eating|started eating) meat again",
        },
    ),
    Trait(
        "avoids",
        ("não consome", "does not eat or drink"),
        values.thing,
        single=False,
        said="posso (?:comer|beber|tomar)|como|bebo|i (?:can )?(?:eat|drink)",
        negative=True,
    ),
    Trait(
        "allergy",
        ("alergia", "allergy"),
        either(values.thing, values.words_of),
        single=False,
        nouns="alergias?, allerg(?:y|ies)",
        said=rf"""
            (?:outra|minha outra) alergia(?: que tenho| minha)? eh?(?: a| ao)?
            {_TENHO}(?: uma)?(?: forte)? alergia(?: forte| grave| severa)? (?:a|ao|aos|as|de|com)
            ^(?:e )?alergi(?:a|c[oa]) (?:a|ao)(?= \S+ (?:[.!] )?$)
            (?:sou|fiquei|estou) alergic[oa] (?:a|ao|aos|as|de|com)
            (?:{I_AM} |^)allergic to|i (?:have|developed)(?: got)? (?:an? )?(?:\S+ )?allerg(?:y|ies) to
        """,
        said_if={
            one_of(r"(?!severe|mild|serious|bad|food)\S+(?: \S+)?(?= allergy)"): r"""
                i (?:have|developed)(?: got)? an?(?: severe| mild| serious| bad)?(?= (?:\S+ ){1,2}allergy)
            """,
            one_of(r"(?!iss?[ot]|ess[ea]|el[ea]|tudo|nada|que)\w+(?= (?:tambem )?me (?:da|dao|causa) alergia)"): r"""
                (?:^|(?<=, ))(?=(?:[oa]s? )?\S+ me (?:da|dao|causa) alergia)
            """,
        },
        asked="(?:tem|possui) (?:alguma )?alergia|(?:any|have) (?:food )?allergies|allergic to anything",
    ),
    Trait(
        "intolerance",
        ("intolerância", "intolerance"),
        values.thing,
        single=False,
        said="(?:tenho intolerancia|sou intolerante) (?:a|ao)|i am intolerant to",
        said_if={one_of(r"\S+(?= intolerant)|\S+-intolerant|gluten[- ]free"): "i am"},
    ),
    Trait("condition", ("saúde", "health"), _CONDITION, single=False, said="sou|tenho|i am|i have"),
    _companion(
        "partner",
        """
            marido, espos[oa], mulher, namorad[oa], noiv[oa], companheir[oa],
            husband, wife, partner, (?:boy|girl)friend, fiancee?
        """,
        single=True,
        ended="me (?:separei|divorciei)|fiquei viuv[oa]|i got divorced|we (?:broke|split) up(?! the)",
    ),
    _companion("child", "filh[oa], son, daughter"),
    _companion("relative", "mae, pai, irmao?, net[oa], mother, mom, mum, father, dad, brother, sister"),
    _companion("pet", lexicon.PETS),
    Trait(
        "animal",
        ("animal de estimação", "pet"),
        one_of(rf"(?:{_COUNT} )?{lexicon.PETS}(?= (?:[,.!] |$|e |and |em |at ))"),
        single=False,
        said=_HAVE,
    ),
    Trait(
        "children",
        ("filhos", "children"),
        one_of(rf"(?:{_COUNT} )?(?:filh[oa]s?|kids?|child|children|sons?|daughters?)(?! {_CALLED})"),
        said=_HAVE,
    ),
    Trait(
        "marital_status",
        ("estado civil", "marital status"),
        one_of("casad[oa]|solteir[oa]|divorciad[oa]|viuv[oa]|married|single|divorced|widowed"),
        nouns="estado civil",
        said="sou|estou|i am|i got",
    ),
    Trait("car", ("carro", "car"), values.named_company, nouns="carro, car", said="dirijo(?= um)|i drive(?= an? )"),
    Trait(
        "team",
        ("time", "supports"),
        values.words_of,
        said="torco (?:para(?= [oa] )|pel[oa])|sou torcedora? d[oa]|meu time (?:do coracao|de futebol) eh?",
    ),
    Trait(
        "favorite",
        ("favorito ({})", "favorite {}"),
        values.words_of,
        said=r"""
            (?:meu|minha) ((?!canal|meio|forma|contato)\S+) (?:favorit|preferid)[oa] eh?
            my favorite ((?!part|thing)\S+(?: \S+)?) is
        """,
    ),
    Trait(
        "like",
        ("gosta de", "likes"),
        values.thing,
        single=False,
        said="""
            (?:gosto|sou fa) de(?! (?:receber|ser) )|adoro|amo|meu hobby eh?
            i (?:love|like|enjoy)|i am (?:into|a (?:big |huge )?fan of)|my hobby is
        """,
    ),
    Trait("dislike", ("não gosta de", "dislikes"), values.thing, single=False, said="odeio|detesto|i (?:hate|dislike)"),
    Trait("editor", ("editor", "editor"), _EDITOR, nouns="editor, ide", said=_USES),
    Trait(
        "system",
        ("sistema operacional", "operating system"),
        _SYSTEM,
        nouns="sistema(?: operacional)?, os, operating system",
        said=f"{_USES} estou no|i (?:am|work|develop) on",
    ),
    Trait("shell", ("shell", "shell"), one_of("bash|zsh|fish|powershell|nushell"), nouns="shell", said="uso|i use"),
    Trait(
        "stack",
        ("programa em", "codes in"),
        one_of("python|java|(?:java|type)script|rust|go(?:lang)?|kotlin|swift|ruby|php|elixir|scala"),
        single=False,
        said="(?:programo|desenvolvo) em|i (?:mostly |mainly )?(?:code|program|develop|write) in",
    ),
)
