"""Word lists for telling a person's name from other capitalised words. Folded: lower case, no accents."""

from cerne.speech.letters import words

# Names that are also places or common words (Vitória, Paulo, Mark, Will) are left out.
GIVEN_NAMES = words("""
    adriana adriano alessandra alex alexandre alice aline amanda ana anderson andre andrea andreia andrew anna anthony
    antonia antonio arthur barbara beatriz benjamin bernardo bianca bob brian bruna bruno caio camila carla carlos
    carol caroline catarina charles chris christopher cintia claudia claudio cristiane cristina daniel daniela davi
    david debora diego douglas eduarda eduardo elaine eliane elizabeth emily emma eric fabiana fabio felipe fernanda
    fernando flavia flavio francisca francisco gabriel gabriela george giovana guilherme gustavo hannah helena henrique
    hugo igor isabel isabela isabella jack james jane jason jennifer jessica joana joao john jorge jose joseph joshua
    julia juliana julio karen kevin larissa laura leandro leonardo leticia linda lisa luana lucas lucia luciana luis
    luisa luiz luiza manoel manuel manuela marcela marcelo marcia marcio marcos maria mariana marta mary mateus matheus
    matthew michael michelle miguel mike monica murilo nancy natalia nicolas noah olivia otavio patricia paul paula
    pedro peter priscila rachel rafael rafaela raimundo raquel rebecca renata renato ricardo richard robert roberta
    roberto rodrigo ryan samuel sandra sara sarah sergio silvia simone sonia sophia steven susan tatiana teresa thais
    thiago thomas tiago tom vanessa vera vinicius vitor william
""")
NOT_NAMES = words("""
    cliente senhor senhora sr sra dr dra amigo amiga pessoal equipe time mundo novamente customer sir madam mr mrs ms
    friend team all everyone there world again user
""")
